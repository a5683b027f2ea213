// The symbols by which cuda-gdb recognises CUDA's driver, and into which it writes to take it over.
unsigned cudbgApiClientPid, cudbgApiClientRevision, cudbgAttachHandlerAvailable,
	cudbgDebuggerCapabilities, cudbgDebuggerInitialized, cudbgEnableLaunchBlocking,
	cudbgIpcFlag, cudbgReportDriverApiErrorFlags, cudbgResumeForAttachDetach, cudbgRpcEnabled,
	cudbgSessionId, cudbgUseExternalDebugger;
char cudbgInjectionPath[4096];
