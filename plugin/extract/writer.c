#include "extract/writer.h"

#include "extract/stretch.h"
#include "report/words.h"
#include "tensor/dtype.h"
#include "util/buffer.h"
#include "util/text.h"

#include <string.h>

#define SAME_DRAWS "torch._inductor.config.fallback_random = True"

struct writer {
	const struct excerpt *excerpt;
	const struct recipe *recipe;
	const struct finding *finding;
	const struct change *change;
	const bool *inputs;
	size_t *starts; // for each node, where its line begins in `text`; may be NULL
	struct buffer text;
};

static struct writer writer_for(const struct excerpt *excerpt, const bool *inputs)
{
	static const struct change none;
	return (struct writer){ .excerpt = excerpt,
				.recipe = excerpt->recipe,
				.finding = excerpt->recipe->finding,
				.change = &none,
				.inputs = inputs };
}

#define put(writer, ...) buffer_printf(&(writer)->text, __VA_ARGS__)

static void put_code(struct writer *writer, const struct node *node)
{
	foreach (piece, node->code) {
		if (piece->text) {
			put(writer, "%s", piece->text);
			continue;
		}
		size_t n = piece->node;
		const struct node *input = &writer->recipe->nodes[n];
		const char *literal = input->literal;
		if (!*literal || writer->inputs[n] || writer->excerpt->ops[n])
			put(writer, "%s", input->name);
		else
			put(writer, *literal == '-' ? "(%s)" : "%s", literal);
	}
}

static void put_op(struct writer *writer, size_t n)
{
	const struct node *node = &writer->recipe->nodes[n];
	if (writer->starts)
		writer->starts[n] = writer->text.length;
	put(writer, "    ");
	if (!node->statement)
		put(writer, "%s = ", node->name);
	put_code(writer, node);
	put(writer, "\n");
}

// Returns how many there are.
static size_t put_names(struct writer *writer, const bool *chosen, bool only_tensors)
{
	size_t count = 0;
	for (size_t n = 0; n < writer->recipe->n_nodes; n++)
		if (chosen[n] && (writer->recipe->nodes[n].tensor || !only_tensors))
			put(writer, "%s%s", count++ ? ", " : "", writer->recipe->nodes[n].name);
	return count;
}

// Dynamo carries a block over a graph break only if it is a `with`. So each that is open is left
// before a break, and entered again after it.
static void put_leaving(struct writer *writer, size_t at)
{
	size_t n_nodes = writer->recipe->n_nodes;
	for (size_t n = at; n < n_nodes; n++)
		if (stretch_open_block(writer->excerpt, n, at) < n_nodes)
			put_op(writer, n);
}

static void put_entering(struct writer *writer, size_t at)
{
	size_t n_nodes = writer->recipe->n_nodes;
	for (size_t n = n_nodes; n-- > at;) {
		size_t entry = stretch_open_block(writer->excerpt, n, at);
		if (entry < n_nodes)
			put_op(writer, entry);
	}
}

static void put_stretch(struct writer *writer, const struct stretch *stretch)
{
	put(writer, "\n\n@torch.compiler.disable\ndef uncompiled_from_%zu(", stretch->start);
	put_names(writer, stretch->taken, false);
	put(writer, "):\n");
	put_entering(writer, stretch->start);
	for (size_t n = stretch->start; n < stretch->end; n++)
		if (writer->excerpt->ops[n])
			put_op(writer, n);
	put_leaving(writer, stretch->end);
	put(writer, "    return [");
	put_names(writer, stretch->given, false);
	put(writer, "]\n");
}

static void put_break(struct writer *writer, const struct stretch *stretch)
{
	put_leaving(writer, stretch->start);
	put(writer, "    [");
	put_names(writer, stretch->given, false);
	put(writer, "] = uncompiled_from_%zu(", stretch->start);
	put_names(writer, stretch->taken, false);
	put(writer, ")\n");
	put_entering(writer, stretch->end);
}

static void put_function(struct writer *writer)
{
	size_t n_nodes = writer->recipe->n_nodes;
	LIST(struct stretch) stretches = { 0 };
	for (size_t n = 0; n < n_nodes; n++) {
		struct stretch stretch;
		if (stretch_init(&stretch, writer->excerpt, writer->change->eager, n)) {
			*list_add(stretches) = stretch;
			put_stretch(writer, &stretch);
			n = stretch.end - 1;
		}
	}
	put(writer, "\n\ndef fn(");
	put_names(writer, writer->inputs, false);
	put(writer, "):\n");
	for (size_t n = 0, done = 0; n < n_nodes; n++) {
		if (done < stretches.count && stretches.items[done].start == n) {
			put_break(writer, &stretches.items[done]);
			n = stretches.items[done++].end - 1;
		} else if (writer->excerpt->ops[n]) {
			put_op(writer, n);
		}
	}
	auto_free bool *outputs = excerpt_outputs(writer->excerpt);
	put(writer, "    return [");
	put_names(writer, outputs, true);
	put(writer, "]\n");
	foreach (stretch, stretches)
		stretch_deinit(stretch);
	free(stretches.items);
}

static int64_t storage_length(const struct node_tensor *tensor)
{
	uint64_t length = 1;
	for (size_t d = 0; d < tensor->shape.count && d < tensor->strides.count; d++)
		length +=
			((uint64_t)tensor->shape.items[d] - 1) * (uint64_t)tensor->strides.items[d];
	return (int64_t)length;
}

static void put_random(struct writer *writer, const struct node_tensor *tensor)
{
	const char *dtype = tensor->dtype;
	auto_free char *shape = numbers_in_words(tensor->shape);
	auto_free char *size = tensor->strides.items
				       ? xasprintf("[%lld]", (long long)storage_length(tensor))
				       : xstrdup(shape);
	int64_t exponent = tensor->exponent;
	bool scaled = exponent < -1 || exponent > 1;
	bool is_cast = strncmp(dtype, "float8", strlen("float8")) == 0;
	bool is_default = strcmp(dtype, "float32") == 0 &&
			  !strstr(buffer_text(&writer->text), "set_default_dtype");
	const char *device = tensor->device;
	if (tensor->high) {
		int64_t high = *tensor->high;
		put(writer, "torch.randint(%lld, %lld, %s", (long long)tensor->low,
		    (long long)high + (high < INT64_MAX), size);
	} else {
		put(writer, "torch.rand%s(%s", tensor->is_signed ? "n" : "", size);
	}
	if (!is_cast && !is_default)
		put(writer, ", dtype=torch.%s", dtype);
	if (strcmp(device, "cpu") != 0)
		put(writer, ", device=\"%s\"", device);
	put(writer, ")");
	if (scaled)
		put(writer, ".mul(1e%lld)", (long long)exponent);
	if (is_cast)
		put(writer, ".to(torch.%s)", dtype);
	if (tensor->strides.items) {
		auto_free char *strides = numbers_in_words(tensor->strides);
		put(writer, ".as_strided(%s, %s)", shape, strides);
	}
}

static bool takes_gradient(const struct writer *writer, size_t n)
{
	const struct node_tensor *tensor = writer->recipe->nodes[n].tensor;
	return writer->inputs[n] && excerpt_has_setting(writer->excerpt, SETTING_GRAD) && tensor &&
	       tensor->requires_grad;
}

static void put_inputs(struct writer *writer)
{
	if (writer->excerpt->real_data)
		put(writer,
		    "    data = torch.load(os.path.join(os.path.dirname(__file__), \"" WRITER_DATA
		    "\"))\n");
	put(writer, "    torch.manual_seed(0)\n");
	for (size_t n = 0; n < writer->recipe->n_nodes; n++) {
		const struct node *node = &writer->recipe->nodes[n];
		if (!writer->inputs[n])
			continue;
		bool widens = node->tensor && writer->change->reference == REFERENCE_FLOAT64;
		put(writer, "    %s = %s", node->name, widens ? "widening.input(" : "");
		if (!node->tensor)
			put(writer, "%s", node->literal);
		else if (writer->excerpt->real_data)
			put(writer, "data[\"%s\"]", node->name);
		else
			put_random(writer, node->tensor);
		put(writer, "%s%s\n", widens ? ")" : "",
		    takes_gradient(writer, n) ? ".requires_grad_()" : "");
	}
}

// Returns the indentation of the block that follows.
static int put_autocast(struct writer *writer, int indent)
{
	for (size_t s = 0; s < writer->recipe->n_settings; s++) {
		const struct setting *setting = &writer->recipe->settings[s];
		if (writer->excerpt->settings[s] && setting->kind == SETTING_AUTOCAST) {
			put(writer, "%*swith torch.autocast(%s):\n", indent, "", setting->text);
			indent += 4;
		}
	}
	return indent;
}

static void put_call(struct writer *writer)
{
	// Autograd lets nothing change a leaf in place.
	bool mutates = excerpt_mutates(writer->excerpt);
	int indent = put_autocast(writer, 4);
	put(writer, "%*soutputs = fn(", indent, "");
	for (size_t n = 0, count = 0; n < writer->recipe->n_nodes; n++)
		if (writer->inputs[n])
			put(writer, "%s%s%s", count++ ? ", " : "", writer->recipe->nodes[n].name,
			    mutates && writer->recipe->backward && takes_gradient(writer, n)
				    ? ".clone()"
				    : "");
	put(writer, ")\n");
}

static void put_gradients(struct writer *writer)
{
	put(writer,
	    "    outputs = [output for output in outputs if output.requires_grad]\n"
	    "    torch.manual_seed(1)\n"
	    "    torch.autograd.backward(outputs, [torch.randn(o.shape).to(o) for o in outputs])\n"
	    "    return [");
	for (size_t n = 0, count = 0; n < writer->recipe->n_nodes; n++)
		if (takes_gradient(writer, n))
			put(writer, "%s%s.grad", count++ ? ", " : "",
			    writer->recipe->nodes[n].name);
	put(writer, "]\n");
}

static bool is_about_sharing(const struct writer *writer)
{
	return writer->finding->fault == FAULT_ALIAS || writer->finding->fault == FAULT_IDENTITY;
}

static void put_run(struct writer *writer)
{
	put(writer, "\n\ndef run(fn):\n");
	put_inputs(writer);
	put_call(writer);
	if (writer->recipe->backward) {
		put_gradients(writer);
		return;
	}
	if (is_about_sharing(writer) || writer->finding->fault == FAULT_INPUT_CHANGED ||
	    excerpt_mutates(writer->excerpt)) {
		put(writer, "    outputs += [");
		put_names(writer, writer->inputs, true);
		put(writer, "]\n");
	}
	if (writer->finding->fault == FAULT_ALIAS)
		put(writer,
		    "    outputs = [output.untyped_storage().data_ptr() for output in outputs]\n"
		    "    return [outputs.index(address) for address in outputs]\n");
	else if (writer->finding->fault == FAULT_IDENTITY)
		put(writer,
		    "    return [[one is other for other in outputs] for one in outputs]\n");
	else
		put(writer, "    return outputs\n");
}

// A wrong value can be too small for assert_close's own tolerance.
static void put_tolerance(struct writer *writer)
{
	const struct finding *finding = writer->finding;
	size_t n = recipe_find(writer->recipe, finding->culprit);
	const struct node_tensor *tensor =
		n < writer->recipe->n_nodes ? writer->recipe->nodes[n].tensor : NULL;
	const struct dtype *dtype = tensor ? dtype_by_name(tensor->dtype) : NULL;
	double error = finding->own_error;
	if (dtype && finding->verdict == VERDICT_MISCOMPILE && error > 0 && error < 4 * dtype->atol)
		put(writer, ", rtol=%.2g, atol=%.1g", dtype->rtol, error / 16);
}

static void put_reference(struct writer *writer)
{
	if (writer->change->reference == REFERENCE_FLOAT64) {
		auto_free bool *outputs = excerpt_outputs(writer->excerpt);
		put(writer, "\n\nwidening = Widening()\nfn = widening.function(fn, [");
		for (size_t n = 0; n < writer->recipe->n_nodes; n++)
			if (outputs[n])
				put(writer, "torch.%s, ", writer->recipe->nodes[n].tensor->dtype);
		put(writer, "])");
	}
	put(writer, "\nkeep(\"%s\", run(fn))\n", writer->change->keep);
}

static void put_assertion(struct writer *writer)
{
	const struct change *change = writer->change;
	put(writer, "\n\neager, compiled = run(fn), run(torch.compile(fn%s",
	    excerpt_has_setting(writer->excerpt, SETTING_DYNAMIC) ? ", dynamic=True" : "");
	if (change->backend)
		put(writer, ", backend=\"%s\"", change->backend);
	put(writer, "))\n");
	if (change->keep)
		put(writer, "keep(\"%s\", compiled)\n", change->keep);
	if (is_about_sharing(writer)) {
		put(writer,
		    "assert compiled == eager, f\"which tensors are shared: {compiled}, and in"
		    " eager {eager}\"\n");
		return;
	}
	put(writer, "torch.testing.assert_close(compiled, eager, equal_nan=True");
	if (writer->finding->fault == FAULT_STRIDES)
		put(writer, ", check_stride=True");
	put_tolerance(writer);
	put(writer, ")\n");
}

static void put_settings(struct writer *writer, const char *extra)
{
	// Otherwise the script would fail on any PyTorch, for its draws alone.
	bool same_draws = excerpt_draws(writer->excerpt) && writer->finding->verdict != VERDICT_RNG;
	size_t start = writer->text.length;
	for (size_t s = 0; s < writer->recipe->n_settings; s++) {
		const struct setting *setting = &writer->recipe->settings[s];
		if (writer->excerpt->settings[s] && setting->kind == SETTING_LINE &&
		    !(same_draws && strcmp(setting->text, SAME_DRAWS) == 0))
			put(writer, "\n%s", setting->text);
	}
	put(writer, "%s%s%s", same_draws ? "\n" SAME_DRAWS : "", extra ? "\n" : "",
	    extra ? extra : "");
	put(writer, "%s", writer->text.length > start ? "\n" : "");
}

static bool uses(const char *body, const char *module)
{
	for (const char *at = body; (at = strstr(at, module)); at++)
		if (at == body || strchr(" \n([=", at[-1]))
			return true;
	return false;
}

static void put_imports(struct writer *writer, const char *body)
{
	static const char *const modules[] = { "copy", "math", "operator", "os" };
	static const char *const configs[] = { "torch._dynamo.config", "torch._functorch.config",
					       "torch._inductor.config" };
	const char *environment = writer->recipe->environment;
	size_t start = writer->text.length;
	for (size_t i = 0; i < ARRAY_SIZE(modules); i++) {
		auto_free char *use = xasprintf("%s.", modules[i]);
		if (uses(body, use) || (environment && strcmp(use, "os.") == 0))
			put(writer, "import %s\n", modules[i]);
	}
	put(writer, "%s", writer->text.length > start ? "\n" : "");
	if (environment)
		put(writer, "os.environ.update(%s)\n\n", environment);
	put(writer, "import torch\n");
	for (size_t i = 0; i < ARRAY_SIZE(configs); i++)
		if (uses(body, configs[i]))
			put(writer, "import %s\n", configs[i]);
	if (uses(body, "F."))
		put(writer, "import torch.nn.functional as F\n");
}

// Text from the user comes after the first two lines, which could declare an encoding.
static char *finish(struct writer *writer)
{
	auto_free char *body = buffer_take(&writer->text);
	auto_free char *summary =
		xasprintf("On PyTorch %s%s, %s: %s", writer->recipe->report->run.torch,
			  virtual_in_words(&writer->recipe->report->run),
			  verdict_name(writer->finding->verdict), writer->finding->summary);
	auto_free char *comment = text_printable(summary);
	put(writer, "# torch.compile and eager disagree here.\n#\n");
	for (const char *rest = comment; *rest;) {
		const char *space = strlen(rest) > 96 ? memrchr(rest, ' ', 97) : NULL;
		int length = (int)(space ? (size_t)(space - rest) : strlen(rest));
		put(writer, "# %.*s\n", length, rest);
		rest += length + (space != NULL);
	}
	put_imports(writer, body);
	put(writer, "%s", body);
	return buffer_take(&writer->text);
}

static void put_script(struct writer *writer)
{
	put_settings(writer, writer->change->line);
	put_function(writer);
	put_run(writer);
	(writer->change->reference ? put_reference : put_assertion)(writer);
}

char *writer_script(const struct excerpt *excerpt, const struct change *change)
{
	auto_free bool *inputs = excerpt_inputs(excerpt);
	struct writer writer = writer_for(excerpt, inputs);
	writer.change = change;
	put_script(&writer);
	return finish(&writer);
}

int64_t *writer_lines(const struct excerpt *excerpt, const struct change *change)
{
	size_t n_nodes = excerpt->recipe->n_nodes;
	auto_free bool *inputs = excerpt_inputs(excerpt);
	auto_free size_t *starts = xcalloc(n_nodes, sizeof(*starts));
	struct writer writer = writer_for(excerpt, inputs);
	writer.change = change;
	writer.starts = starts;
	put_script(&writer);
	size_t body = writer.text.length;
	auto_free char *script = finish(&writer);
	size_t length = strlen(script);
	auto_free int64_t *line_at = xcalloc(length + 1, sizeof(*line_at));
	line_at[0] = 1;
	for (size_t at = 0; at < length; at++)
		line_at[at + 1] = line_at[at] + (script[at] == '\n');
	int64_t *lines = xcalloc(n_nodes, sizeof(*lines));
	for (size_t n = 0; n < n_nodes; n++)
		lines[n] = starts[n] ? line_at[length - body + starts[n]] : 0;
	return lines;
}

char *writer_question(const struct excerpt *excerpt, const char *expression)
{
	struct writer writer = writer_for(excerpt, NULL);
	put_settings(&writer, NULL);
	put(&writer, "assert %s\n", expression);
	return finish(&writer);
}

char *writer_left_to_eager(const struct excerpt *excerpt, const struct node *node)
{
	auto_free bool *inputs = excerpt_inputs(excerpt);
	struct writer writer = writer_for(excerpt, inputs);
	put(&writer, "torch.compiler.disable(lambda: ");
	put_code(&writer, node);
	put(&writer, ")()");
	return buffer_take(&writer.text);
}

static void put_saved(struct writer *writer, const struct node *node)
{
	const struct node_tensor *tensor = node->tensor;
	auto_free char *shape = numbers_in_words(tensor->shape);
	auto_free char *strides = numbers_in_words(tensor->strides);
	put(writer, "    %s = saved(%lld, torch.%s, %lld, %s, strides=%s, device=\"%s\")\n",
	    node->name, (long long)(tensor->storage < 0 ? 0 : tensor->storage), tensor->dtype,
	    (long long)tensor->offset, shape, strides, tensor->device);
}

// The graph's own inputs are copied at once, so that they share what they shared.
char *writer_data_script(const struct excerpt *excerpt)
{
	const struct recipe *recipe = excerpt->recipe;
	auto_free bool *wanted = excerpt_inputs(excerpt);
	auto_excerpt struct excerpt whole;
	excerpt_init_whole(&whole, recipe);
	auto_free bool *inputs = excerpt_inputs(&whole);
	struct writer writer = writer_for(&whole, inputs);
	put_settings(&writer, NULL);
	put(&writer, "def fn():\n");
	size_t end = 0;
	for (size_t n = 0; n < recipe->n_nodes; n++) {
		const struct node *node = &recipe->nodes[n];
		end = wanted[n] && node_has_code(node) ? n + 1 : end;
		if (!node_has_code(node) && node->tensor)
			put_saved(&writer, node);
		else if (inputs[n] && !node->tensor)
			put(&writer, "    %s = %s\n", node->name, node->literal);
	}
	put(&writer, "    data = copy.deepcopy({");
	for (size_t n = 0; n < recipe->n_nodes; n++)
		if (wanted[n] && !node_has_code(&recipe->nodes[n]) && recipe->nodes[n].tensor)
			put(&writer, "\"%s\": %s, ", recipe->nodes[n].name, recipe->nodes[n].name);
	put(&writer, "})\n");
	for (size_t n = 0; n < end; n++) {
		const struct node *node = &recipe->nodes[n];
		if (whole.ops[n])
			put_op(&writer, n);
		if (wanted[n] && node_has_code(node) && node->tensor)
			put(&writer, "    data[\"%s\"] = copy.deepcopy(%s.detach())\n", node->name,
			    node->name);
	}
	put(&writer, "    return data\ntorch.manual_seed(0)\n");
	int indent = put_autocast(&writer, 0);
	put(&writer,
	    "%*storch.save(fn(), os.path.join(os.path.dirname(__file__), \"" WRITER_DATA "\"))\n",
	    indent, "");
	return finish(&writer);
}
