// From trials to accusations. An op is accused only if its own result is wrong on its own inputs,
// and a buffer of a real kernel bears that out.
#pragma once

#include "tensor/compare.h"
#include "verdict/evidence.h"

// What is known of how the examining pass compares with the real one.
struct passes {
	bool digests_taken;
	bool reproduced; // no digest has differed
	bool cuda_graph; // one hid the real pass
	bool has_triton;
};

// Takes the dtypes that the two sides were shown in.
void accusation_take_dtypes(struct evidence *evidence, const struct dtype *compiled,
			    const struct dtype *eager);
// A read needs no trial: it is wrong if it is out of tolerance of what was written.
bool accusation_read_is_wrong(const struct tensor *read, const struct tensor *written,
			      const struct compare_options *how);
// Returns whether it counts against its reader, which it does only if its twin is `trusted`.
bool accusation_take_wrong_read(struct evidence *evidence, bool trusted);
// Fills in what a tensor's trial must know of it, and of the suspects upstream.
void accusation_prepare(struct evidence_list *list, int64_t tensor, struct passes passes,
			struct trial_facts *facts);
// The part of that which the trials of its ops' steps have shown.
void accusation_recall_steps(const struct evidence_list *list, int64_t tensor,
			     struct trial_facts *facts);
// Sets the standing of the tensor, and of the suspects that its trial confirmed.
void accusation_take_trial(struct evidence_list *list, int64_t tensor, const struct trial *trial);
// Notes a step of `op` that was found wrong, for the trial of that op's result.
void accusation_take_step(struct evidence_list *list, int64_t op, const struct trial *trial);
// Whether later tensors should be replayed from this one. `is_input`: one that the call changed.
bool accusation_adopt(const struct evidence *evidence, bool is_input);
// Adds a finding for each op at fault and each op that drew other numbers.
void accusation_find(struct evidence_list *list);
// `stale` says that the code came from a cache, and a fresh compile gives other code.
enum stage accusation_stage(const struct diagnosis *diagnosis, bool stale);
