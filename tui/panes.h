// The parts of views that other views use.
#pragma once

#include "app.h"
#include "page.h"

// `finding` alone, or if that is NULL, all that the run concludes.
void verdict_view_add(const struct app *app, const struct finding *finding, struct page *page);
// The script's last lines that fit.
void output_view_draw_tail(const struct app *app, struct area area);
// Moves the timeline to an op, which every view of a tensor then shows.
void timeline_select(struct app *app, const struct row *row);
// Does the same for the op at the cursor of the tree of modules.
void answer_view_select(struct app *app);
// Whether the user has left the timeline's cursor to follow the run.
bool timeline_follows_run(const struct app *app);
