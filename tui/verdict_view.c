// Every finding with its evidence, and what was not checked.
#include "panes.h"

#include "report/paragraphs.h"

void verdict_view_add(const struct app *app, const struct finding *finding, struct page *page)
{
	if (finding)
		page_add_paragraphs(page, paragraphs_of_finding(app->report, finding));
	else if (app->live.session)
		page_add(page, STYLE_PLAIN, "", STYLE_PLAIN, "No finding so far.");
	else if (app->report)
		page_add_paragraphs(page, paragraphs_of_verdict(app->report));
	if (!finding && app->live.trouble && !(app->report && *app->report->run.trouble))
		page_add(page, STYLE_STRONG, "trouble: ", STYLE_PLAIN, app->live.trouble);
}

static void verdict_view_draw(struct app *app, void *state, struct area area)
{
	area_take_left(&area, 1);
	area_take_top(&area, 1);
	auto_page struct page page = { .width = area.width - 1 };
	if (app->live.session && app_count_findings(app)) {
		foreach (finding, app->report->findings)
			verdict_view_add(app, finding, &page);
	} else {
		verdict_view_add(app, NULL, &page);
	}
	if (app->live.session && app->report)
		page_add_paragraphs(&page, paragraphs_of_processes(app->report));
	if (app->report) {
		page_add(&page, STYLE_PLAIN, "", STYLE_PLAIN, "");
		page_add_paragraphs(&page, paragraphs_of_background(app->report));
		const struct run *run = &app->report->run;
		auto_free char *words =
			xasprintf("%s, PyTorch %s, seed %lld; capture %s", run->script,
				  *run->torch ? run->torch : "not imported", (long long)run->seed,
				  app->capture);
		page_add(&page, STYLE_PLAIN, "", STYLE_PLAIN, "");
		page_add(&page, STYLE_PLAIN, "", STYLE_FAINT, words);
	}
	page_draw(&page, area, state);
}

static bool verdict_view_handle(struct app *app, void *state, enum action action)
{
	(void)app;
	return scroll_handle(state, action);
}

const struct view_ops verdict_view_ops = {
	.title = "verdict",
	.size = sizeof(struct scroll),
	.draw = verdict_view_draw,
	.handle = verdict_view_handle,
};
