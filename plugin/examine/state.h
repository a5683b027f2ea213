// The inside of an examination, shared by examination.c (its beginning, its launches and its end)
// and tensors.c (each tensor that is shown).
#pragma once

#include "examine/call_evidence.h"
#include "examine/examination.h"
#include "examine/trial_driver.h"
#include "verdict/mending.h"

struct examination {
	struct examination_setting setting;
	struct call_evidence call;
	struct call record;
	bool later;	     // of a kind of call that has been examined before
	bool draft;	     // it is listed only if it has a new finding
	int64_t outputs_due; // NOBODY if it only prepares for a backward
	bool over;
	bool all_values; // see protocol.py
	int64_t kept_bytes;
	bool scans_inputs;   // of the latest tensor, for NaNs and infinities
	unsigned opened_for; // the HOLDS_ bits for whose sake a kernel has had a twin
	// Without `all_values`: the tensors that have been asked for in float64, and their size.
	int64_t float64_tensors;
	int64_t float64_bytes;
	enum importance importance;	   // of the latest tensor
	enum importance launch_importance; // the most of any tensor since the last launch
	int64_t launch_first_tensor;	   // the id of the first of those

	struct trial_driver driver;
	struct trial_driver step_driver; // a step may be tried in the middle of a result's trial
	int64_t on_trial;		 // or NOBODY
	int64_t exact_sums;		 // how many steps have had one asked for
	bool summed;			 // the step on trial has
	const char *why_step_untried;	 // for the latest whose trial broke off
	struct mending mending;
	struct rounding rounding;
	struct experiment_request experiment; // the latest
	struct effect effect;		      // that it has had on the outputs shown so far
};

static inline struct capture *examination_capture(const struct examination *examination)
{
	return examination->setting.graphs->capture;
}

// Takes a "tensor" message.
struct tensor_reply tensors_take(struct examination *examination, const struct message *message);
struct tensor_reply tensors_take_replay(struct examination *examination,
					const struct replayed_message *message);
