// From trials to accusations. An op is accused only if its own result is wrong on its own inputs,
// and a buffer of a real kernel bears that out.
#pragma once

#include "verdict/evidence.h"

// Fills in which suspects upstream a tensor's trial can confirm.
void accusation_prepare(const struct evidence_list *evidence_list, int64_t tensor, struct trial_facts *facts);
// Sets the standing of the tensor, and of the suspects that its trial confirmed.
void accusation_take_trial(struct evidence_list *evidence_list, int64_t tensor, const struct trial *trial);
// Whether later ops should be replayed from this tensor.
bool accusation_adopt(const struct evidence *evidence);
// Adds a finding for each op at fault and each op that drew other numbers.
void accusation_find(struct evidence_list *evidence_list);
