// The keys, from the table that binds them.
#include "app.h"

#include "page.h"

static void add_scope(struct page *page, int scope)
{
	const char *shared = scope == SCOPE_LIVE ? "live session" : "everywhere";
	bool titled = false;
	for (size_t i = 0; i < n_bindings; i++) {
		if (bindings[i].scope != scope)
			continue;
		if (!titled) {
			page_add(page, STYLE_PLAIN, "", STYLE_PLAIN, "");
			page_add(page, STYLE_PLAIN, " ", STYLE_HEADING,
				 scope < N_VIEWS ? views[scope]->title : shared);
		}
		titled = true;
		auto_free char *keys = keys_in_words(&bindings[i], true);
		auto_free char *label = xasprintf("   %-16s", keys);
		page_add(page, STYLE_STRONG, label, STYLE_PLAIN, bindings[i].help);
	}
}

static void help_view_draw(struct app *app, void *state, struct area area)
{
	struct scroll *scroll = state;
	auto_page struct page page = { .width = area.width };
	add_scope(&page, (int)app->previous_view);
	for (int scope = N_SCOPES; scope-- > N_VIEWS;)
		add_scope(&page, scope);
	for (int scope = 0; scope < N_VIEWS; scope++)
		if (scope != (int)app->previous_view)
			add_scope(&page, scope);
	struct pen last = area_pen(area_take_bottom(&area, 1), 0);
	page_draw(&page, area, scroll);
	pen_rule(&last, "",
		 scroll->top + scroll->height < scroll->count ? "j for more, Esc to go back"
							      : "Esc to go back");
}

static bool help_view_handle(struct app *app, void *state, enum action action)
{
	(void)app;
	if (action == ACTION_BACK || action == ACTION_HELP)
		*(struct scroll *)state = (struct scroll){ 0 };
	return scroll_handle(state, action);
}

const struct view_ops help_view_ops = {
	.title = "keys",
	.size = sizeof(struct scroll),
	.draw = help_view_draw,
	.handle = help_view_handle,
};
