// `diverge dap`: a Debug Adapter Protocol server on the standard streams. See docs/vscode.md.
#pragma once

#include <stdbool.h>

// Returns when the client has gone. False if what it sent could not be split into messages.
bool dap_serve(void);
