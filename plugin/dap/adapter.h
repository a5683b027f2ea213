// What the adapter's files share. Each request has a handler in the file for its subject.
#pragma once

#include "cli.h"
#include "dap/breakpoints.h"
#include "dap/references.h"
#include "dap/wire.h"
#include "report/paragraphs.h"
#include "rerun/rerun.h"
#include "session/session.h"

enum {
	THREAD_ID = 1,
	// Frames are numbered from the innermost, which is the kernel's whether or not there is
	// one.
	KERNEL_FRAME = 1,
};

enum adapter_state {
	ADAPTER_IDLE, // nothing has been launched, or it has ended
	ADAPTER_RUNNING,
	ADAPTER_STOPPED,   // at the walk's current stop, or inside its kernel
	ADAPTER_HELD,	   // paused, wherever the script was
	ADAPTER_IN_KERNEL, // a rerun is on its way to its next stop
};

enum pace {
	PACE_RUN,
	PACE_ENTRY,
	PACE_STEP,
	PACE_OUT, // of the call
};

// What "launch" asked for.
struct launch_config {
	json_t *arguments;
	struct lines words; // the same, as a command line
	char **argv;	    // borrows from those
	struct cli cli;
	char *capture; // absolute
	bool is_saved;
	json_t *request; // until it has been answered
};

enum step_kind {
	STEP_LINE,
	STEP_CONTINUE,
	STEP_COMMAND,
};

// Something for a kernel's debugger to do.
struct step {
	enum step_kind kind;
	char *command; // for STEP_COMMAND
};

// A stop inside the current op's kernel.
struct inside {
	struct rerun *rerun;	 // NULL while outside
	LIST(struct step) steps; // that wait for the debugger
	bool continuing;
};

struct adapter {
	struct wire wire;
	bool configured;
	bool leaving;
	bool shows_progress;
	int line_offset; // -1 if the client counts lines from 0
	int column_offset;
	char *progress; // the words being shown, or NULL

	enum adapter_state state;
	enum pace pace;
	size_t call_to_leave;
	struct launch_config config;
	struct session *session;      // NULL for a saved capture, and once the script has ended
	bool pause_seen;	      // the walk has the report of the session's current pause
	const struct report *gravest; // once the run has ended
	struct numbers unwalked;      // its other processes, the gravest first
	char *trouble;
	struct buffer output; // the script's, up to a character that is not whole yet
	struct walk walk;
	struct breakpoints breakpoints;
	size_t generated_line;	       // of the breakpoint that stopped here, or 0
	const struct finding *finding; // that stopped here, or NULL
	struct inside inside;
	struct references references;

	json_t *question;    // an "evaluate" that waits for a debugger
	size_t answer_start; // in the rerun's console
	size_t line_asked_at;
};

// A handler returns an error, or else answers the request itself, now or later.
typedef struct error *handler(struct adapter *adapter, json_t *request, const json_t *arguments);

handler on_launch, on_restart, on_terminate;
// Moves the script's output and the launch's answer along.
void launch_dispatch(struct adapter *adapter);
// Ends whatever runs, and leaves the capture whole.
void launch_end(struct adapter *adapter);
// Consumes `error`. It names the field of launch.json where the words name an option.
struct error *in_editors_words(struct error *error);

handler on_continue, on_next, on_step_out, on_pause;
// Takes over the gravest report of a run that has ended, which may be NULL. It is walked first.
void control_take_ended_run(struct adapter *adapter, const struct report *gravest);
// Walks on to the next reason to stop, if the adapter is running.
void control_advance(struct adapter *adapter);
void control_announce_stop(struct adapter *adapter, const char *reason, json_t *details);
struct error *control_need_stop(const struct adapter *adapter);
// "output" of a category, and progress; NULL ends the progress.
void adapter_say(struct adapter *adapter, const char *category, const char *text);
void adapter_show_progress(struct adapter *adapter, const char *words);

handler on_step_in;
void inside_dispatch(struct adapter *adapter);
void inside_leave(struct adapter *adapter);
// Consumes `step`.
void inside_send(struct adapter *adapter, struct step step);
// Runs to a breakpoint in the kernel's own source. False if it has none.
bool inside_continue(struct adapter *adapter);

handler on_threads, on_stack_trace, on_exception_info;
handler on_scopes, on_variables;
handler on_evaluate;
// Answers the question, if a debugger has.
void evaluate_dispatch(struct adapter *adapter);
void evaluate_abandon(struct adapter *adapter);
// Paragraphs as lines. It consumes them, and the caller frees the text.
char *paragraphs_as_text(struct paragraphs paragraphs);
