#include "extract/writer.h"

#include "report/words.h"
#include "tensor/dtype.h"
#include "util/buffer.h"
#include "util/text.h"

#include <string.h>

#define SAME_DRAWS "torch._inductor.config.fallback_random = True"

struct writer {
	const struct excerpt *excerpt;
	const struct recipe *recipe;
	bool *inputs;
	struct buffer text;
};

#define put(writer, ...) buffer_printf(&(writer)->text, __VA_ARGS__)

static bool finding_is(const struct writer *writer, const char *key, const char *value)
{
	return strcmp(field_string(writer->recipe->finding, key), value) == 0;
}

static void put_code(struct writer *writer, const struct node *node)
{
	size_t i;
	json_t *piece;
	json_array_foreach (field(node->about, "code"), i, piece) {
		if (json_is_string(piece)) {
			put(writer, "%s", json_string_value(piece));
			continue;
		}
		size_t n = (size_t)json_integer_value(piece);
		const struct node *input = &writer->recipe->nodes[n];
		const char *literal = field_string(input->about, "literal");
		if (!*literal || writer->inputs[n] || writer->excerpt->ops[n])
			put(writer, "%s", node_name(input));
		else
			put(writer, *literal == '-' ? "(%s)" : "%s", literal);
	}
}

static void put_left_to_eager(struct writer *writer, const struct node *node)
{
	put(writer, "torch.compiler.disable(lambda: ");
	put_code(writer, node);
	put(writer, ")()");
}

static void put_op(struct writer *writer, const struct node *node, bool eager)
{
	put(writer, "    ");
	if (!field_flag(node->about, "statement"))
		put(writer, "%s = ", node_name(node));
	(eager ? put_left_to_eager : put_code)(writer, node);
	put(writer, "\n");
}

// Returns how many there are.
static size_t put_names(struct writer *writer, const bool *chosen, bool only_tensors)
{
	size_t count = 0;
	for (size_t n = 0; n < writer->recipe->n_nodes; n++)
		if (chosen[n] && (writer->recipe->nodes[n].tensor || !only_tensors))
			put(writer, "%s%s", count++ ? ", " : "",
			    node_name(&writer->recipe->nodes[n]));
	return count;
}

static void put_function(struct writer *writer, const struct change *change)
{
	put(writer, "\n\ndef fn(");
	put_names(writer, writer->inputs, false);
	put(writer, "):\n");
	for (size_t n = 0; n < writer->recipe->n_nodes; n++)
		if (writer->excerpt->ops[n])
			put_op(writer, &writer->recipe->nodes[n],
			       &writer->recipe->nodes[n] == change->eager);
	auto_free bool *outputs = excerpt_outputs(writer->excerpt);
	put(writer, "    return [");
	put_names(writer, outputs, true);
	put(writer, "]\n");
}

static int64_t storage_length(const json_t *tensor)
{
	uint64_t length = 1;
	for (size_t d = 0; d < json_array_size(field(tensor, "shape")); d++)
		length += ((uint64_t)json_integer_value(json_array_get(field(tensor, "shape"), d)) -
			   1) *
			  (uint64_t)json_integer_value(json_array_get(field(tensor, "strides"), d));
	return (int64_t)length;
}

static void put_random(struct writer *writer, const json_t *tensor)
{
	const char *dtype = field_string(tensor, "dtype");
	auto_free char *shape = numbers_in_words(field(tensor, "shape"));
	auto_free char *size = field(tensor, "strides")
				       ? xasprintf("[%lld]", (long long)storage_length(tensor))
				       : xstrdup(shape);
	int64_t exponent = field_integer(tensor, "exponent", 0);
	bool scaled = exponent < -1 || exponent > 1;
	bool is_cast = strncmp(dtype, "float8", strlen("float8")) == 0;
	bool is_default = strcmp(dtype, "float32") == 0 &&
			  !strstr(buffer_text(&writer->text), "set_default_dtype");
	const char *device = field_string(tensor, "device");
	if (field(tensor, "high")) {
		int64_t high = field_integer(tensor, "high", 0);
		put(writer, "torch.randint(%lld, %lld, %s",
		    (long long)field_integer(tensor, "low", 0),
		    (long long)high + (high < INT64_MAX), size);
	} else {
		put(writer, "torch.rand%s(%s", field_flag(tensor, "signed") ? "n" : "", size);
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
	if (field(tensor, "strides")) {
		auto_free char *strides = numbers_in_words(field(tensor, "strides"));
		put(writer, ".as_strided(%s, %s)", shape, strides);
	}
}

static bool takes_gradient(const struct writer *writer, size_t n)
{
	return writer->inputs[n] && excerpt_has_setting(writer->excerpt, SETTING_GRAD) &&
	       field_flag(writer->recipe->nodes[n].tensor, "requires_grad");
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
		put(writer, "    %s = ", node_name(node));
		if (!node->tensor)
			put(writer, "%s", field_string(node->about, "literal"));
		else if (writer->excerpt->real_data)
			put(writer, "data[\"%s\"]", node_name(node));
		else
			put_random(writer, node->tensor);
		put(writer, "%s\n", takes_gradient(writer, n) ? ".requires_grad_()" : "");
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
	bool mutates = excerpt_any_op(writer->excerpt, "mutates");
	int indent = put_autocast(writer, 4);
	put(writer, "%*soutputs = fn(", indent, "");
	for (size_t n = 0, count = 0; n < writer->recipe->n_nodes; n++)
		if (writer->inputs[n])
			put(writer, "%s%s%s", count++ ? ", " : "",
			    node_name(&writer->recipe->nodes[n]),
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
			    node_name(&writer->recipe->nodes[n]));
	put(writer, "]\n");
}

static bool is_about_sharing(const struct writer *writer)
{
	return finding_is(writer, "fault", "alias") || finding_is(writer, "fault", "identity");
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
	if (is_about_sharing(writer) || finding_is(writer, "fault", "input_changed") ||
	    excerpt_any_op(writer->excerpt, "mutates")) {
		put(writer, "    outputs += [");
		put_names(writer, writer->inputs, true);
		put(writer, "]\n");
	}
	if (finding_is(writer, "fault", "alias"))
		put(writer,
		    "    outputs = [output.untyped_storage().data_ptr() for output in outputs]\n"
		    "    return [outputs.index(address) for address in outputs]\n");
	else if (finding_is(writer, "fault", "identity"))
		put(writer,
		    "    return [[one is other for other in outputs] for one in outputs]\n");
	else
		put(writer, "    return outputs\n");
}

// A wrong value can be too small for assert_close's own tolerance.
static void put_tolerance(struct writer *writer)
{
	const json_t *finding = writer->recipe->finding;
	size_t n = recipe_find(writer->recipe, field(finding, "culprit"));
	const json_t *tensor = n < writer->recipe->n_nodes ? writer->recipe->nodes[n].tensor : NULL;
	const struct dtype *dtype = dtype_by_name(field_string(tensor, "dtype"));
	double error = field_number(finding, "own_error");
	if (dtype && finding_is(writer, "verdict", "miscompile") && error > 0 &&
	    error < 4 * dtype->atol)
		put(writer, ", rtol=%.2g, atol=%.1g", dtype->rtol, error / 16);
}

static void put_assertion(struct writer *writer)
{
	put(writer, "\n\neager, compiled = run(fn), run(torch.compile(fn%s))\n",
	    excerpt_has_setting(writer->excerpt, SETTING_DYNAMIC) ? ", dynamic=True" : "");
	if (is_about_sharing(writer)) {
		put(writer,
		    "assert compiled == eager, f\"which tensors are shared: {compiled}, and in"
		    " eager {eager}\"\n");
		return;
	}
	put(writer, "torch.testing.assert_close(compiled, eager, equal_nan=True");
	if (finding_is(writer, "fault", "strides"))
		put(writer, ", check_stride=True");
	put_tolerance(writer);
	put(writer, ")\n");
}

static void put_settings(struct writer *writer, const char *extra)
{
	// Otherwise the script would fail on any PyTorch, for its draws alone.
	bool same_draws =
		excerpt_any_op(writer->excerpt, "random") && !finding_is(writer, "verdict", "rng");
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
	const json_t *environment = field(writer->recipe->contents, "environment");
	size_t start = writer->text.length;
	for (size_t i = 0; i < ARRAY_SIZE(modules); i++) {
		auto_free char *use = xasprintf("%s.", modules[i]);
		if (uses(body, use) || (json_object_size(environment) && strcmp(use, "os.") == 0))
			put(writer, "import %s\n", modules[i]);
	}
	put(writer, "%s", writer->text.length > start ? "\n" : "");
	if (json_object_size(environment)) {
		// An object of strings is the same in JSON and in Python.
		auto_free char *object = json_dumps(environment, 0);
		put(writer, "os.environ.update(%s)\n\n", object);
	}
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
		xasprintf("On PyTorch %s, %s: %s", field_string(writer->recipe->report, "torch"),
			  field_string(writer->recipe->finding, "verdict"),
			  field_string(writer->recipe->finding, "summary"));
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

char *writer_script(const struct excerpt *excerpt, const struct change *change)
{
	auto_free bool *inputs = excerpt_inputs(excerpt);
	struct writer writer = { excerpt, excerpt->recipe, inputs, { 0 } };
	put_settings(&writer, change->line);
	put_function(&writer, change);
	put_run(&writer);
	put_assertion(&writer);
	return finish(&writer);
}

char *writer_left_to_eager(const struct excerpt *excerpt, const struct node *node)
{
	auto_free bool *inputs = excerpt_inputs(excerpt);
	struct writer writer = { excerpt, excerpt->recipe, inputs, { 0 } };
	put_left_to_eager(&writer, node);
	return buffer_take(&writer.text);
}

static void put_saved(struct writer *writer, const struct node *node)
{
	const json_t *tensor = node->tensor;
	auto_free char *shape = numbers_in_words(field(tensor, "shape"));
	auto_free char *strides = numbers_in_words(field(tensor, "strides"));
	put(writer, "    %s = saved(%lld, torch.%s, %lld, %s, strides=%s, device=\"%s\")\n",
	    node_name(node), (long long)field_integer(tensor, "storage", 0),
	    field_string(tensor, "dtype"), (long long)field_integer(tensor, "offset", 0), shape,
	    strides, field_string(tensor, "device"));
}

// The graph's own inputs are copied at once, so that they share what they shared.
char *writer_data_script(const struct excerpt *excerpt)
{
	const struct recipe *recipe = excerpt->recipe;
	auto_free bool *wanted = excerpt_inputs(excerpt);
	auto_excerpt struct excerpt whole;
	excerpt_init(&whole, recipe);
	excerpt_add_all(&whole);
	auto_free bool *inputs = excerpt_inputs(&whole);
	struct writer writer = { &whole, recipe, inputs, { 0 } };
	put_settings(&writer, NULL);
	put(&writer, "def fn():\n");
	size_t end = 0;
	for (size_t n = 0; n < recipe->n_nodes; n++) {
		const struct node *node = &recipe->nodes[n];
		end = wanted[n] && node->is_op ? n + 1 : end;
		if (!node->is_op && node->tensor)
			put_saved(&writer, node);
		else if (inputs[n] && !node->tensor)
			put(&writer, "    %s = %s\n", node_name(node),
			    field_string(node->about, "literal"));
	}
	put(&writer, "    data = copy.deepcopy({");
	for (size_t n = 0; n < recipe->n_nodes; n++)
		if (wanted[n] && !recipe->nodes[n].is_op && recipe->nodes[n].tensor)
			put(&writer, "\"%s\": %s, ", node_name(&recipe->nodes[n]),
			    node_name(&recipe->nodes[n]));
	put(&writer, "})\n");
	for (size_t n = 0; n < end; n++) {
		const struct node *node = &recipe->nodes[n];
		if (whole.ops[n])
			put_op(&writer, node, false);
		if (wanted[n] && node->is_op && node->tensor)
			put(&writer, "    data[\"%s\"] = copy.deepcopy(%s.detach())\n",
			    node_name(node), node_name(node));
	}
	put(&writer, "    return data\ntorch.manual_seed(0)\n");
	int indent = put_autocast(&writer, 0);
	put(&writer,
	    "%*storch.save(fn(), os.path.join(os.path.dirname(__file__), \"" WRITER_DATA "\"))\n",
	    indent, "");
	return finish(&writer);
}
