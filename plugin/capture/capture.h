// Writes a capture as the run goes. docs/capture.md describes the format.
//
// Every record reaches the journal at once, and report.json is replaced atomically, so a capture
// opens up to its last record whenever the run ends. The first write that fails is remembered, and
// later records are kept in memory only.
#pragma once

#include "capture/safetensors.h"
#include "model/report.h"

// Which tensors get a file. Under --max-dump, a more important one takes the room of a lesser.
enum importance {
	IMPORTANCE_AGREES,
	IMPORTANCE_DIVERGES,
	IMPORTANCE_FINDING,
	IMPORTANCE_NEVER, // as a threshold only
};

struct capture_options {
	const char *path;
	enum importance keep; // the least that is kept
	uint64_t max_bytes;   // for all tensor files together, its children's included
};

struct capture;

// An earlier capture in the folder stays until this one has a record that is not about the run as a
// whole, or a file.
struct error *capture_create(const struct capture_options *options, const struct run *run,
			     struct capture **ret);
void capture_destroy(struct capture *capture);
// Adds the capture of a child process, and gives it its number. It belongs to the script's,
// `first`, and shares its room. `*ret` is set even on failure.
struct error *capture_add_child(struct capture *first, struct run run, struct capture **ret);
void capture_update_process(struct capture *first, const struct process *process);
// Lets go of a finished child's descriptors. Its report can still be had.
void capture_close(struct capture *capture);
// The first failure to write, once; otherwise NULL.
struct error *capture_take_error(struct capture *capture);
// False while the folder still holds an earlier capture.
bool capture_has_begun(const struct capture *capture);

// The id that the next tensor will have.
int64_t capture_next_tensor(const struct capture *capture);
// Each record is copied. To change the run, set a changed copy of it.
struct run capture_run(const struct capture *capture);
void capture_set_run(struct capture *capture, const struct run *run);
void capture_add_graph(struct capture *capture, const struct graph_file *graph);
void capture_add_code(struct capture *capture, const struct graph_code *code);
void capture_add_recipe(struct capture *capture, const struct saved_recipe *recipe);
void capture_add_call(struct capture *capture, const struct call *call);
void capture_update_call(struct capture *capture, const struct call *call);
void capture_add_finding(struct capture *capture, const struct finding *finding);
void capture_add_unchecked(struct capture *capture, const struct unchecked *unchecked);
void capture_add_not_finite(struct capture *capture, const struct not_finite *not_finite);
// Records the `why` of a tensor that is in the capture already.
void capture_explain_tensor(struct capture *capture, const struct tensor_record *tensor);
// In a draft, the records of a call and its tensors are held back, to be kept or dropped together.
// Both do nothing if there is no draft, and the last says whether there was one.
void capture_begin_draft(struct capture *capture);
void capture_keep_draft(struct capture *capture);
bool capture_drop_draft(struct capture *capture);
// Grows with each record.
int64_t capture_revision(const struct capture *capture);
// Whether tensors of this importance get a file, room permitting.
bool capture_wants(const struct capture *capture, enum importance importance);
// Gives `record` its id and records it, with a file if there is room.
void capture_add_tensor(struct capture *capture, struct tensor_record *record,
			const struct named_tensor *tensors, size_t count,
			enum importance importance);
// The same, for the memory that a kernel was launched on. Returns whether it has a file.
bool capture_add_launch(struct capture *capture, struct saved_launch record,
			const struct named_tensor *tensors, size_t count,
			enum importance importance);
// The same, for an input of a call.
void capture_add_input(struct capture *capture, struct saved_input record,
		       const struct tensor *tensor, enum importance importance);
// Whether to save all that a call with a finding began with. A part of it would be of no use, and
// such storages together get at most half of the room.
bool capture_reserve_storages(struct capture *capture, uint64_t bytes);
void capture_add_storage(struct capture *capture, struct saved_storage record,
			 const struct tensor *bytes);
// Protects a tensor's file from being given up for another.
void capture_promote(struct capture *capture, int64_t id);
// Writes "FOLDER/NAME", with NAME made safe, and returns its path, or "" on failure. The path lasts
// as long as the capture.
const char *capture_add_text(struct capture *capture, const char *folder, const char *name,
			     const char *text);
const char *capture_add_bytes(struct capture *capture, const char *folder, const char *name,
			      const char *bytes, size_t length);
// Copies one of the user's source files, once. One that cannot be read is left out.
void capture_add_source(struct capture *capture, const char *path, const char *shown_as);

bool capture_has_findings(const struct capture *capture);
// The report so far, which the caller releases. The second also replaces report.json with it.
const struct report *capture_report(const struct capture *capture);
const struct report *capture_save_report(struct capture *capture);
