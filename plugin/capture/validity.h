// Whether a report, which may come from anyone, hangs together. There is no I/O in this.
#pragma once

#include "util/error.h"
#include "util/json.h"

// The error's words follow the file's name: "is damaged: ...".
struct error *validity_check(const json_t *report);
