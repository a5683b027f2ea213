relative = $(shell realpath --no-symlinks --canonicalize-missing --relative-to='$(1)' '$(2)')

AM_CPPFLAGS = -include config.h -I$(srcdir)/plugin -I$(srcdir)/shim -I$(srcdir)/tui \
	$(JANSSON_CFLAGS) $(CURSES_CFLAGS) \
	-DBIN_TO_PKGLIB='"$(call relative,$(bindir),$(pkglibdir))"' \
	-DBUILD_TO_SOURCE='"$(shell realpath --relative-to=. '$(srcdir)')"'
# The vector and scalar comparisons must round alike, so nothing is fused.
common_cflags = -std=gnu11 -ffp-contract=off -ftree-vectorize -Wall -Wextra -Wshadow -Wformat=2 \
	-Wconversion -Wstrict-prototypes -Wmissing-prototypes -Wvla $(WERROR) $(SANITIZE_UNDEFINED)
AM_CFLAGS = $(common_cflags) $(SANITIZE_ADDRESS)
LDADD = libdiverge.a $(JANSSON_LIBS) -lm

bin_PROGRAMS = diverge
diverge_SOURCES = \
	plugin/dap/adapter.h plugin/dap/breakpoints.c plugin/dap/breakpoints.h \
	plugin/dap/control.c plugin/dap/dap.c plugin/dap/dap.h plugin/dap/entry.h \
	plugin/dap/evaluate.c plugin/dap/frames.c plugin/dap/inside.c plugin/dap/launch.c \
	plugin/dap/names.c plugin/dap/names.h plugin/dap/references.c plugin/dap/references.h \
	plugin/dap/scopes.c plugin/dap/slice.c plugin/dap/slice.h plugin/dap/sources.c \
	plugin/dap/sources.h plugin/dap/summary.c plugin/dap/summary.h plugin/dap/walk.c \
	plugin/dap/walk.h plugin/dap/wire.c plugin/dap/wire.h plugin/doctor/doctor.c \
	plugin/doctor/doctor.h plugin/doctor/known_fault.c plugin/doctor/python.c \
	plugin/doctor/tracing.c plugin/main.c tui/answer_view.c tui/module_tree.c \
	tui/module_tree.h tui/app.c tui/app.h tui/code.c tui/code.h tui/draw.c \
	tui/draw.h tui/element.c tui/element.h tui/frame.c tui/grid.c tui/grid.h tui/help_view.c \
	tui/kernel_view.c tui/keys.c tui/keys.h tui/live.c tui/live.h tui/map_view.c \
	tui/outline_lines.c tui/outline_lines.h tui/output_view.c tui/page.c tui/page.h \
	tui/panes.h tui/prompt.c tui/prompt.h tui/remedy_view.c tui/scrollback.c tui/scrollback.h \
	tui/selection.c tui/selection.h tui/source_view.c tui/table.c tui/table.h \
	tui/tensor_view.c tui/terminal.c tui/terminal.h tui/timeline.c tui/tui.c tui/tui.h \
	tui/verdict_view.c tui/visit.c
diverge_LDADD = $(LDADD) $(CURSES_LIBS)

ARFLAGS = cr
noinst_LIBRARIES = libdiverge.a
libdiverge_a_SOURCES = \
	plugin/capture/children.c plugin/capture/children.h \
	plugin/capture/capture.c plugin/capture/capture.h plugin/capture/folder.c \
	plugin/capture/folder.h plugin/capture/journal.c plugin/capture/journal.h \
	plugin/capture/load.c plugin/capture/load.h plugin/capture/mapped.c \
	plugin/capture/mapped.h plugin/capture/ranks.c plugin/capture/ranks.h \
	plugin/capture/remedy.c plugin/capture/remedy.h plugin/capture/replace.c \
	plugin/capture/replace.h plugin/capture/safetensors.c plugin/capture/safetensors.h \
	plugin/capture/state.h plugin/capture/tensor_files.c plugin/cli.c plugin/cli.h \
	plugin/crash/crash.c plugin/crash/crash.h plugin/crash/site.c plugin/crash/site.h \
	plugin/debugger/debugger.c plugin/debugger/debugger.h plugin/debugger/gdb.c \
	plugin/debugger/gdb.h plugin/debugger/mi_client.c plugin/debugger/mi_client.h \
	plugin/debugger/mi_parser.c plugin/debugger/mi_parser.h plugin/debugger/transcript.c \
	plugin/debugger/transcript.h plugin/examine/tuning.c plugin/examine/tuning.h \
	plugin/examine/breach.c plugin/examine/breach.h \
	plugin/examine/call_evidence.c plugin/examine/call_evidence.h plugin/examine/dynamo.c \
	plugin/examine/dynamo.h plugin/examine/examination.c plugin/examine/examination.h \
	plugin/examine/findings.c plugin/examine/findings.h plugin/examine/graphs.c \
	plugin/examine/graphs.h plugin/examine/kernel_facts.c plugin/examine/kernel_facts.h \
	plugin/examine/impact.c plugin/examine/impact.h plugin/examine/not_finite.c \
	plugin/examine/not_finite.h plugin/examine/occasions.c plugin/examine/occasions.h \
	plugin/examine/later_calls.c plugin/examine/later_calls.h plugin/examine/observation.c \
	plugin/examine/observation.h plugin/examine/python_call.c plugin/examine/python_call.h \
	plugin/examine/python_finding.c plugin/examine/python_state.h plugin/examine/raised.c \
	plugin/examine/raised.h plugin/examine/real_pass.c plugin/examine/real_pass.h \
	plugin/examine/save.c plugin/examine/save.h plugin/examine/state.h \
	plugin/examine/tensors.c plugin/examine/trial_driver.c plugin/examine/trial_driver.h \
	plugin/examine/unchecked.c plugin/examine/unchecked.h plugin/extract/excerpt.c \
	plugin/extract/excerpt.h plugin/extract/extract.c plugin/extract/extract.h \
	plugin/extract/recipe.c plugin/extract/recipe.h plugin/extract/reduce.c \
	plugin/extract/reduce.h plugin/extract/runner.c plugin/extract/runner.h \
	plugin/extract/backends.c plugin/extract/backends.h plugin/extract/breaks.c \
	plugin/extract/breaks.h plugin/extract/switches.c plugin/extract/switches.h \
	plugin/capture/settings.c plugin/capture/settings.h plugin/report/backend_table.c \
	plugin/report/backend_table.h plugin/report/markup.c plugin/report/markup.h \
	plugin/extract/stretch.c plugin/extract/stretch.h \
	plugin/extract/workaround.c plugin/extract/writer.c plugin/extract/writer.h \
	plugin/model/difference.c plugin/model/difference.h plugin/model/files.c \
	plugin/model/files.h plugin/model/finding.c plugin/model/finding.h plugin/model/origins.c \
	plugin/model/origins.h plugin/model/place.c plugin/model/place.h plugin/model/report.c \
	plugin/model/report.h plugin/model/tensor_record.c plugin/model/tensor_record.h \
	plugin/model/processes.c plugin/model/processes.h \
	plugin/process/entrance.c plugin/process/entrance.h \
	plugin/process/console.c plugin/process/console.h plugin/process/descendants.c \
	plugin/process/descendants.h plugin/process/helper.c plugin/process/helper.h \
	plugin/process/options.h plugin/process/remote.c plugin/process/remote.h \
	plugin/process/script.c plugin/process/script.h plugin/process/stacks.c \
	plugin/process/stacks.h plugin/protocol/channel.c plugin/protocol/channel.h \
	plugin/protocol/common.c plugin/protocol/common.h plugin/protocol/examining_messages.c \
	plugin/protocol/examining_messages.h plugin/protocol/helper_messages.c \
	plugin/protocol/helper_messages.h plugin/protocol/message.c plugin/protocol/message.h \
	plugin/protocol/python_messages.c plugin/protocol/python_messages.h \
	plugin/protocol/script_messages.c plugin/protocol/script_messages.h plugin/report/advice.c \
	plugin/report/advice.h plugin/report/explain.c plugin/report/explain.h \
	plugin/report/explain_python.c plugin/report/explanation.h plugin/report/listing.c \
	plugin/report/listing.h plugin/report/markdown.c plugin/report/markdown.h \
	plugin/report/answer.c plugin/report/answer.h plugin/report/fitting.c \
	plugin/report/fitting.h plugin/report/groups.c plugin/report/groups.h \
	plugin/report/modules.c plugin/report/modules.h plugin/report/rounding.c \
	plugin/report/rounding.h plugin/report/tables.c plugin/report/tables.h \
	plugin/report/numbers.c plugin/report/numbers.h plugin/report/outline.c \
	plugin/report/outline.h plugin/report/paragraphs.c plugin/report/paragraphs.h \
	plugin/report/print.c plugin/report/print.h plugin/report/text.c plugin/report/text.h \
	plugin/report/words.c plugin/report/words.h plugin/rerun/device.c plugin/rerun/device.h \
	plugin/rerun/locals.c plugin/rerun/locals.h plugin/rerun/orders.c plugin/rerun/orders.h \
	plugin/rerun/rerun.c plugin/rerun/rerun.h plugin/rerun/stepper.c plugin/rerun/stepper.h \
	plugin/session/batch.c plugin/session/batch.h plugin/session/ending.c \
	plugin/session/children.c plugin/session/reports.c \
	plugin/session/events.c plugin/session/pauses.c plugin/session/pauses.h \
	plugin/session/session.c plugin/session/session.h plugin/session/state.h \
	plugin/session/status.c plugin/session/stopping.c plugin/session/tracee.c \
	plugin/session/tracee.h plugin/tensor/compare.c plugin/tensor/compare.h \
	plugin/tensor/compare_f32.c plugin/tensor/compare_f32.h plugin/tensor/compare_f32_body.h \
	plugin/tensor/compare_simd.c plugin/tensor/compare_simd.h \
	plugin/tensor/compare_simd_body.h plugin/tensor/dtype.c plugin/tensor/dtype.h \
	plugin/tensor/pieces.c plugin/tensor/pieces.h plugin/tensor/shares.c \
	plugin/tensor/shares.h plugin/tensor/top1.c plugin/tensor/top1.h \
	plugin/tensor/sides.c plugin/tensor/sides.h plugin/tensor/survey.c plugin/tensor/survey.h \
	plugin/tensor/tensor.c plugin/tensor/tensor.h plugin/util/alloc.c plugin/util/alloc.h \
	plugin/util/arena.c plugin/util/arena.h plugin/util/buffer.c plugin/util/buffer.h \
	plugin/util/clock.h plugin/util/error.c plugin/util/error.h plugin/util/json.c \
	plugin/util/json.h plugin/util/keeper.c plugin/util/keeper.h plugin/util/link.c \
	plugin/util/link.h plugin/util/list.h plugin/util/map.c plugin/util/map.h \
	plugin/util/path.c plugin/util/path.h plugin/util/process.c plugin/util/process.h \
	plugin/util/procfs.c plugin/util/procfs.h \
	plugin/util/record.c plugin/util/record.h plugin/util/scratch.c plugin/util/scratch.h \
	plugin/util/text.c plugin/util/text.h plugin/verdict/accusation.c \
	plugin/verdict/accusation.h plugin/verdict/alignment.c plugin/verdict/alignment.h \
	plugin/verdict/assignments.c plugin/verdict/assignments.h \
	plugin/verdict/candidates.c plugin/verdict/candidates.h \
	plugin/verdict/closing.c plugin/verdict/closing.h plugin/verdict/damage.c \
	plugin/verdict/damage.h plugin/verdict/dataflow.c plugin/verdict/dataflow.h \
	plugin/verdict/deviation.c plugin/verdict/deviation.h plugin/verdict/evidence.c \
	plugin/verdict/evidence.h plugin/verdict/exception.c plugin/verdict/exception.h \
	plugin/verdict/fault.c plugin/verdict/fault.h plugin/verdict/forms.c \
	plugin/verdict/forms.h plugin/verdict/history.c plugin/verdict/history.h \
	plugin/verdict/inaccuracy.c plugin/verdict/inaccuracy.h plugin/verdict/mending.c \
	plugin/verdict/mending.h plugin/verdict/concern.c plugin/verdict/concern.h \
	plugin/verdict/not_finite.c plugin/verdict/not_finite.h \
	plugin/verdict/kernel_faults.c plugin/verdict/kernel_faults.h plugin/verdict/ledger.c \
	plugin/verdict/ledger.h plugin/verdict/python_trial.c plugin/verdict/python_trial.h \
	plugin/verdict/rounding.c plugin/verdict/rounding.h plugin/verdict/screen.c \
	plugin/verdict/screen.h plugin/verdict/tolerance.c plugin/verdict/tolerance.h \
	plugin/verdict/trial.c plugin/verdict/trial.h plugin/verdict/unexplained.c \
	plugin/verdict/unexplained.h plugin/verdict/verdict.c plugin/verdict/verdict.h

# The shim and the agent lie side by side, and the program finds them from its own path.
shimdir = $(pkglibdir)
shim_PROGRAMS = shim/libdiverge-shim.so shim/libdiverge-virtual-gpu.so
shim_libdiverge_shim_so_SOURCES = shim/confine.c shim/confine.h shim/describe.c shim/fence.c \
	shim/marker.c shim/shim.h shim/snapshot.c shim/taps.c shim/trap.c
shim_libdiverge_shim_so_CFLAGS = $(common_cflags) -fPIC -fvisibility=hidden
shim_libdiverge_shim_so_LDFLAGS = -shared
shim_libdiverge_shim_so_LDADD =
shim_libdiverge_virtual_gpu_so_SOURCES = shim/virtual/devices.c shim/virtual/libraries.c \
	shim/virtual/memory.c shim/virtual/profiler.c shim/virtual/streams.c shim/virtual/virtual.h
# Its functions have CUDA's signatures, which are declared in CUDA's headers alone.
shim_libdiverge_virtual_gpu_so_CFLAGS = $(shim_libdiverge_shim_so_CFLAGS) \
	-Wno-missing-prototypes -Wno-unused-parameter
shim_libdiverge_virtual_gpu_so_LDFLAGS = -shared -Wl,-soname,libcuda.so.1 -Wl,-Bsymbolic
shim_libdiverge_virtual_gpu_so_LDADD =

bootdir = $(pkglibdir)/boot
dist_boot_DATA = shim/boot/sitecustomize.py
doctordir = $(pkglibdir)/doctor
dist_doctor_DATA = shim/doctor/facts.py shim/doctor/known_fault.py
agentdir = $(pkglibdir)/agent
dist_agent_DATA = shim/agent/__init__.py shim/agent/channel.py shim/agent/budget.py \
	shim/agent/internals.py shim/agent/ledger.py shim/agent/native.py shim/agent/operators.py \
	shim/agent/places.py shim/agent/protocol.py shim/agent/startup.py shim/agent/tensors.py \
	shim/agent/wire.py
agent_guestdir = $(agentdir)/guest
dist_agent_guest_DATA = shim/agent/guest/__init__.py shim/agent/guest/autograd_hooks.py \
	shim/agent/guest/devices.py \
	shim/agent/guest/forking.py shim/agent/guest/generators.py shim/agent/guest/hooking.py \
	shim/agent/guest/isolation.py shim/agent/guest/modes.py shim/agent/guest/muting.py \
	shim/agent/guest/signals.py shim/agent/guest/tracebacks.py
agent_virtualdir = $(agentdir)/virtual
dist_agent_virtual_DATA = shim/agent/virtual/__init__.py shim/agent/virtual/attention.py \
	shim/agent/virtual/blocks.py shim/agent/virtual/collectives.py \
	shim/agent/virtual/cpu_kernels.py shim/agent/virtual/cuda_kernels.py \
	shim/agent/virtual/cuda_ops.py shim/agent/virtual/driver.py shim/agent/virtual/eager.py \
	shim/agent/virtual/host.py shim/agent/virtual/inductor.py shim/agent/virtual/install.py \
	shim/agent/virtual/layouts.py shim/agent/virtual/libdevice.py shim/agent/virtual/memory.py \
	shim/agent/virtual/numbers.py shim/agent/virtual/recurrent.py \
	shim/agent/virtual/runtime.py shim/agent/virtual/shapes.py shim/agent/virtual/ttir.py
agent_shadowdir = $(agentdir)/shadow
dist_agent_shadow_DATA = shim/agent/shadow/__init__.py shim/agent/shadow/compile.py \
	shim/agent/shadow/gradients.py shim/agent/shadow/lowering.py shim/agent/shadow/nesting.py \
	shim/agent/shadow/plan.py shim/agent/shadow/provenance.py shim/agent/shadow/results.py \
	shim/agent/shadow/scores.py shim/agent/shadow/shared_bodies.py shim/agent/shadow/tags.py \
	shim/agent/shadow/tap_index.py shim/agent/shadow/tap_lines.py \
	shim/agent/shadow/tap_text.py shim/agent/shadow/timings.py shim/agent/shadow/tracing.py
agent_referencedir = $(agentdir)/reference
dist_agent_reference_DATA = shim/agent/reference/__init__.py \
	shim/agent/reference/alternatives.py shim/agent/reference/assertions.py \
	shim/agent/reference/eager_run.py shim/agent/reference/error_model.py \
	shim/agent/reference/evaluate.py shim/agent/reference/experiments.py \
	shim/agent/reference/higher_order.py shim/agent/reference/interpreter.py \
	shim/agent/reference/axes.py shim/agent/reference/slabs.py \
	shim/agent/reference/local.py shim/agent/reference/lowered.py \
	shim/agent/reference/op_classes.py shim/agent/reference/precisions.py \
	shim/agent/reference/program.py shim/agent/reference/real_results.py \
	shim/agent/reference/record.py shim/agent/reference/sandbox.py \
	shim/agent/reference/unrounded.py shim/agent/reference/wrappers.py
agent_kernelsdir = $(agentdir)/kernels
dist_agent_kernels_DATA = shim/agent/kernels/__init__.py shim/agent/kernels/arguments.py \
	shim/agent/kernels/bounds.py shim/agent/kernels/candidates.py shim/agent/kernels/code.py \
	shim/agent/kernels/confined.hpp shim/agent/kernels/confined.py \
	shim/agent/kernels/exact_sum.py shim/agent/kernels/faithful.py \
	shim/agent/kernels/in_triton.py shim/agent/kernels/large_taps.py \
	shim/agent/kernels/observation.py \
	shim/agent/kernels/parse.py shim/agent/kernels/proxy.py shim/agent/kernels/relaunch.py \
	shim/agent/kernels/tap.hpp shim/agent/kernels/triton_build.py shim/agent/kernels/twin.py \
	shim/agent/kernels/twin_cpp.py shim/agent/kernels/twin_triton.py \
	shim/agent/kernels/wrapper.py
agent_examinedir = $(agentdir)/examine
dist_agent_examine_DATA = shim/agent/examine/__init__.py shim/agent/examine/draws.py \
	shim/agent/examine/dynamo.py shim/agent/examine/examination.py shim/agent/examine/forms.py \
	shim/agent/examine/kernel_values.py shim/agent/examine/later_calls.py \
	shim/agent/examine/lifetimes.py shim/agent/examine/loan.py \
	shim/agent/examine/outcome.py \
	shim/agent/examine/outputs.py shim/agent/examine/raising.py \
	shim/agent/examine/registrations.py shim/agent/examine/steps.py \
	shim/agent/examine/trial.py shim/agent/examine/tuning.py
agent_reprodir = $(agentdir)/repro
dist_agent_repro_DATA = shim/agent/repro/__init__.py shim/agent/repro/machine.py \
	shim/agent/repro/nodes.py shim/agent/repro/options.py shim/agent/repro/python_source.py \
	shim/agent/repro/recipe.py shim/agent/repro/modules.py shim/agent/repro/public.py \
	shim/agent/repro/results.py shim/agent/repro/widening.py
agent_uncompileddir = $(agentdir)/uncompiled
dist_agent_uncompiled_DATA = shim/agent/uncompiled/__init__.py \
	shim/agent/uncompiled/accounts.py shim/agent/uncompiled/backwards.py \
	shim/agent/uncompiled/comparison.py shim/agent/uncompiled/custom_ops.py \
	shim/agent/uncompiled/gradients.py shim/agent/uncompiled/graphs.py \
	shim/agent/uncompiled/in_process.py shim/agent/uncompiled/lines.py \
	shim/agent/uncompiled/runs.py shim/agent/uncompiled/schedule.py \
	shim/agent/uncompiled/snapshot.py shim/agent/uncompiled/state.py \
	shim/agent/uncompiled/threads.py shim/agent/uncompiled/tracing.py \
	shim/agent/uncompiled/variables.py shim/agent/uncompiled/worker.py
agent_interceptdir = $(agentdir)/intercept
dist_agent_intercept_DATA = shim/agent/intercept/__init__.py \
	shim/agent/intercept/ahead_of_time.py shim/agent/intercept/backends.py \
	shim/agent/intercept/backward.py shim/agent/intercept/backward_calls.py \
	shim/agent/intercept/bypasses.py shim/agent/intercept/calls.py \
	shim/agent/intercept/children.py shim/agent/intercept/compiling.py \
	shim/agent/intercept/distributed.py shim/agent/intercept/eval_frame.py \
	shim/agent/intercept/hooks.py shim/agent/intercept/joining.py \
	shim/agent/intercept/liveness.py shim/agent/intercept/outermost.py \
	shim/agent/intercept/phases.py shim/agent/intercept/real_pass.py \
	shim/agent/intercept/occasions.py shim/agent/intercept/optimizers.py \
	shim/agent/intercept/sharing.py
agent_helpersdir = $(agentdir)/helpers
dist_agent_helpers_DATA = shim/agent/helpers/__init__.py shim/agent/helpers/crash_line.py \
	shim/agent/helpers/debug_build.py shim/agent/helpers/fork_server.py \
	shim/agent/helpers/probes.py shim/agent/helpers/rerun.py shim/agent/helpers/rerun_cpp.py \
	shim/agent/helpers/rerun_triton.py shim/agent/helpers/saved.py shim/agent/helpers/trap.hpp

dist_man_MANS = docs/diverge.1
doc_DATA = CHANGELOG.md LICENSE docs/architecture.md docs/capture.md docs/fixing.md docs/gpu.md \
	docs/install.md docs/memory.md docs/performance.md docs/python.md docs/recipes.md \
	docs/reports.md docs/stacks.md docs/testing.md docs/tui.md docs/tutorial.md docs/usage.md \
	docs/verdicts.md docs/virtual-gpu.md docs/vscode.md docs/vscode.png docs/walks.md

uninstall-local:
	rm -rf '$(DESTDIR)$(agentdir)/__pycache__' '$(DESTDIR)$(agentdir)'/*/__pycache__ \
		'$(DESTDIR)$(bootdir)/__pycache__'

units = tests/unit/test_answer \
	tests/unit/test_candidates tests/unit/test_compare tests/unit/test_damage \
	tests/unit/test_history tests/unit/test_inaccuracy \
	tests/unit/test_ledger tests/unit/test_mi_parser tests/unit/test_pieces \
	tests/unit/test_python tests/unit/test_sides tests/unit/test_verdict
# The stepper lies beside diverge, so that it finds the shim in the same way.
check_PROGRAMS = $(units) stepper tests/no_ptrace tests/tables
stepper_SOURCES = tests/stepper.c
tests_unit_test_answer_LDADD = $(LDADD) $(CMOCKA_LIBS)
tests_unit_test_candidates_LDADD = $(LDADD) $(CMOCKA_LIBS)
tests_unit_test_compare_LDADD = $(LDADD) $(CMOCKA_LIBS)
tests_unit_test_damage_LDADD = $(LDADD) $(CMOCKA_LIBS)
tests_unit_test_pieces_LDADD = $(LDADD) $(CMOCKA_LIBS)
tests_unit_test_history_LDADD = $(LDADD) $(CMOCKA_LIBS)
tests_unit_test_inaccuracy_LDADD = $(LDADD) $(CMOCKA_LIBS)
tests_unit_test_ledger_LDADD = $(LDADD) $(CMOCKA_LIBS)
tests_unit_test_mi_parser_LDADD = $(LDADD) $(CMOCKA_LIBS)
tests_unit_test_python_LDADD = $(LDADD) $(CMOCKA_LIBS)
tests_unit_test_sides_LDADD = $(LDADD) $(CMOCKA_LIBS)
tests_unit_test_verdict_LDADD = $(LDADD) $(CMOCKA_LIBS)

# PYTHONS lists the interpreters to test with, by default the one that ./bootstrap would use.
PYTHONS = $(shell '$(srcdir)/bootstrap' python)
tools_python = "$$('$(srcdir)/tests/environment' tools)/bin/python"
pytest = $(tools_python) -m pytest '$(abs_srcdir)/tests' --build='$(abs_builddir)' $(PYTESTFLAGS)

check-local: $(check_PROGRAMS)
	$(pytest) -m '$(or $(MARKS),not long and not slow)' $(addprefix --python=,$(PYTHONS))

# Every test, on every supported PyTorch.
check-long: all $(check_PROGRAMS)
	$(pytest) $$('$(srcdir)/tests/environment' all | sed 's/^/--python=/')

EXTRA_PROGRAMS = tests/bench/compare tests/fuzzers/capture tests/fuzzers/channel \
	tests/fuzzers/dap tests/fuzzers/mi
CLEANFILES = $(EXTRA_PROGRAMS)
tests_fuzzers_capture_LDFLAGS = -fsanitize=fuzzer
tests_fuzzers_channel_LDFLAGS = -fsanitize=fuzzer
tests_fuzzers_dap_LDFLAGS = -fsanitize=fuzzer
tests_fuzzers_dap_SOURCES = tests/fuzzers/dap.c plugin/dap/slice.c plugin/dap/wire.c
tests_fuzzers_mi_LDFLAGS = -fsanitize=fuzzer

FUZZ_SECONDS = 600
fuzz:
	'$(srcdir)/tests/fuzzers/run' fuzzing $(FUZZ_SECONDS)

bench: all
	$(MAKE) tests/bench/compare
	python3 '$(srcdir)/tests/bench/run.py' . "$$('$(srcdir)/tests/environment' models)" '$(ONLY)'

bench-verdicts: all
	python3 '$(srcdir)/tests/fuzz/campaign.py' '$(abs_builddir)/diverge' $(firstword $(PYTHONS))

bench-smallest: all
	python3 '$(srcdir)/tests/fuzz/smallest.py' '$(abs_builddir)/diverge' $(firstword $(PYTHONS))

check-operators: all
	python3 '$(srcdir)/tests/operators/suite.py' '$(abs_builddir)/diverge' \
		"$$('$(srcdir)/tests/environment' operators)" operators $(OPFLAGS)

bench-tui: all
	$(tools_python) '$(srcdir)/tests/bench/tui.py' '$(abs_builddir)/diverge'

screenshot: all
	$(tools_python) '$(srcdir)/tests/screenshot.py' diverge \
		"$$('$(srcdir)/tests/environment' training)" '$(srcdir)/docs'

PYTHON = python3
check-gpu: all
	$(PYTHON) '$(srcdir)/tests/gpu/check.py' diverge $(GPUFLAGS)

# A folder to copy to a machine that has PyTorch and a GPU, but no network or build tools.
gpu-kit: all
	rm -rf gpu-kit
	$(MAKE) install DESTDIR='$(abs_builddir)/gpu-kit'
	$(CC) $(AM_CFLAGS) $(LDFLAGS) -o 'gpu-kit$(bindir)/diverge' $(diverge_OBJECTS) libdiverge.a \
		$(STATIC_LIBS) -lm $(LIBS)
	cd '$(srcdir)' && cp -R --parents examples tests/cases/correct_programs.py tests/gpu \
		tests/programs '$(abs_builddir)/gpu-kit'
	printf 'PYTHON = python3\ncheck-gpu:\n\t$$(PYTHON) tests/gpu/check.py %s $$(GPUFLAGS)\n' \
		'.$(bindir)/diverge' >gpu-kit/Makefile

vsix:
	cd '$(srcdir)/plugin/vscode' && "$$('$(abs_srcdir)/tests/environment' node)/.bin/vsce" package \
		--no-dependencies --allow-missing-repository --skip-license \
		--out '$(abs_builddir)/diverge.vsix'

clean-local:
	rm -rf fuzzing operators gpu-kit diverge.vsix

.PHONY: fuzz bench vsix check-gpu gpu-kit check-long check-operators bench-verdicts \
	bench-smallest bench-tui screenshot

EXTRA_DIST = CHANGELOG.md CONTRIBUTING.md LICENSE README.md bootstrap docs examples packaging \
	plugin/vscode pyproject.toml tests

dist-hook:
	find '$(distdir)' \( -name __pycache__ -o -name .deps -o -name '*.o' \) -prune -exec rm -rf {} +
