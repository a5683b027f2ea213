// Decodes the agent's messages and encodes the replies. There is no I/O here.
//
// The agent's protocol.py is the specification, and tests/test_protocol.py holds these tables to
// it.
#pragma once

#include "protocol/examining_messages.h"
#include "protocol/helper_messages.h"
#include "protocol/python_messages.h"
#include "protocol/script_messages.h"

enum event {
	EVENT_STARTING,
	EVENT_JOINING,
	EVENT_HELLO,
	EVENT_FATAL,
	EVENT_TORCH,
	EVENT_EXCEPTION,
	EVENT_CALLING,
	EVENT_UNCHECKED,
	EVENT_COMPILING,
	EVENT_GRAPH,
	EVENT_CALL,
	EVENT_CODE,
	EVENT_REAL,
	EVENT_RUNNING,
	EVENT_DEVICE_FAULT,
	EVENT_CUDA_GRAPH,
	EVENT_CUT_SHORT,
	EVENT_RAISED,
	EVENT_BREACH,
	EVENT_CHECK,
	EVENT_EXAMINE,
	EVENT_KERNEL,
	EVENT_STRAY,
	EVENT_BUFFERS,
	EVENT_SCREEN,
	EVENT_TUNED,
	EVENT_TWIN,
	EVENT_TENSOR,
	EVENT_REPLAYED,
	EVENT_INPUT,
	EVENT_LAUNCH,
	EVENT_FORMS,
	EVENT_EXAMINED,
	EVENT_CARRIED,
	EVENT_RECIPE,
	EVENT_STORAGE,
	EVENT_OWING,
	EVENT_COMPARE,
	EVENT_STEP,
	EVENT_ACCOUNT,
	EVENT_TRACE_CALL,
	EVENT_TRACE,
	EVENT_RERUN,
	EVENT_BUILT,
	EVENT_NEVER,
	EVENT_READY,
	EVENT_LOCATED,
	EVENT_DEVICE_READY,
	EVENT_FINISHED,
	EVENT_CRASH,
	EVENT_LINE,
	EVENT_FORK_SERVER,
	EVENT_IDLE,
	N_EVENTS,
};

// A zeroed one is empty. An event with no fields has no member.
struct message {
	enum event event;
	struct arena *arena; // of all that it points to: hold this to keep any of that
	union {
		struct call_key about; // every message about a call begins with its key
		struct joining_message joining;
		struct hello_message hello;
		struct fatal_message fatal;
		struct torch_message torch;
		struct uncaught_message exception;
		struct calling_message calling;
		struct unchecked_message unchecked;
		struct compiling_message compiling;
		struct graph_message graph;
		struct call_message call;
		struct code_message code;
		struct real_message real;
		struct running_message running;
		struct device_fault_message device_fault;
		struct cuda_graph_message cuda_graph;
		struct cut_short_message cut_short;
		struct raised_message raised;
		struct breach_message breach;
		struct check_message check;
		struct examine_message examine;
		struct kernel_message kernel;
		struct stray_message stray;
		struct buffers_message buffers;
		struct screen_message screen;
		struct kernel_message tuned;
		struct twin_message twin;
		struct tensor_message tensor;
		struct replayed_message replayed;
		struct input_message input;
		struct launch_message launch;
		struct forms_message forms;
		struct examined_message examined;
		struct carried_message carried;
		struct recipe_message recipe;
		struct storage_message storage;
		struct owing_message owing;
		struct compare_message compare;
		struct step_message step;
		struct account_message account;
		struct trace_call_message trace_call;
		struct trace_message trace;
		struct ready_message ready;
		struct located_message located;
		struct device_ready_message device_ready;
		struct crash_line_message line;
		struct idle_message idle;
	};
};

// "replayed" has the reply of "tensor", "carried" that of "examined", and "compare" that of
// "account".
union reply {
	struct starting_reply starting;
	struct hello_reply hello;
	struct call_reply call;
	struct check_reply check;
	struct examine_reply examine;
	struct kernel_reply kernel;
	struct screen_reply screen;
	struct tuned_reply tuned;
	struct twin_reply twin;
	struct tensor_reply tensor;
	struct examined_reply examined;
	struct recipe_reply recipe;
	struct account_reply account;
	struct trace_call_reply trace_call;
	struct rerun_orders rerun;
	struct crash_orders crash;
	struct fork_server_orders fork_server;
	struct idle_reply idle;
};

struct event_type {
	const char *name;
	const struct type *message;
	const struct type *reply;
};

extern const struct event_type event_types[N_EVENTS];

// Takes a line without its ending. A key that is missing, unknown or of the wrong type is an error.
struct error *message_decode(const char *line, size_t length, struct message *ret);
void message_deinit(struct message *message);
#define auto_message __attribute__((cleanup(message_deinit)))
// The error for a message that its receiver does not expect now.
struct error *message_out_of_turn(const struct message *message);

// The reply to an event with every field unset.
union reply reply_blank(enum event event);
// Its line, without an ending. The caller frees it.
char *reply_encode(enum event event, const union reply *reply);
