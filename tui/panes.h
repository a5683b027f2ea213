// The parts of two views that the timeline shows too.
#pragma once

#include "app.h"
#include "page.h"

// `finding` alone, or if that is NULL, all that the run concludes.
void verdict_view_add(const struct app *app, const struct finding *finding, struct page *page);
// The script's last lines that fit.
void output_view_draw_tail(const struct app *app, struct area area);
