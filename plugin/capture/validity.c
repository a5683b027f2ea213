#include "capture/validity.h"

#include "capture/folder.h"
#include "capture/journal.h"
#include "verdict/verdict.h"

#include <string.h>

static const struct {
	const char *name;
	bool required;
} lists[] = {
	{ "findings", true }, { "unchecked", true },	 { "tensors", true },
	{ "calls", true },    { "inner_values", false }, { "files", false },
	{ "graphs", false },  { "code", false },	 { "saved_launches", false },
	{ "inputs", false },  { "recipes", false },	 { "storages", false },
};

static struct error *check_paths(const json_t *item)
{
	static const char *const keys[] = { "path", "lowered", "wrapper", "origins", "output" };
	for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
		if (field(item, keys[i]) && !folder_is_place(field_string(item, keys[i])))
			return error_format("%.200s is not a place in a capture",
					    field_string(item, keys[i]));
	return NULL;
}

static struct error *check_list(const json_t *report, const char *name, bool required)
{
	const json_t *list = field(report, name);
	if ((list || required) && !json_is_array(list))
		return error_format("it has no list of %s", name);
	size_t i;
	json_t *item;
	json_array_foreach (list, i, item) {
		if (!json_is_object(item))
			return error_format("item %zu of its %s is not an object", i, name);
		TRY(check_paths(item));
	}
	return NULL;
}

static struct error *check_tensor(const json_t *tensor)
{
	long long id = (long long)field_integer(tensor, "id", -1);
	int64_t elements = 1;
	size_t i;
	json_t *size;
	json_array_foreach (field(tensor, "shape"), i, size)
		if (!json_is_integer(size) || json_integer_value(size) < 0 ||
		    __builtin_mul_overflow(elements, json_integer_value(size), &elements))
			return error_format("tensor %lld has an impossible shape", id);
	int64_t wrong = field_integer(tensor, "out_of_tolerance", 0);
	if (field_integer(tensor, "elements", elements) != elements || wrong < 0 ||
	    wrong > elements)
		return error_format("the counts of tensor %lld do not fit its shape", id);
	return NULL;
}

static struct error *check_findings(const json_t *report, enum verdict stated)
{
	int64_t n_tensors = (int64_t)(json_array_size(field(report, "tensors")) +
				      json_array_size(field(report, "inner_values")));
	size_t i;
	json_t *finding;
	json_array_foreach (field(report, "findings"), i, finding) {
		enum verdict verdict;
		if (!verdict_parse(field_string(finding, "verdict"), &verdict))
			return error_format("finding %zu has no verdict", i + 1);
		// What was not checked outranks a harmless finding.
		if (verdict < stated || (i == 0 && verdict != stated && stated != VERDICT_UNKNOWN))
			return error_format("its verdict is not that of its gravest finding");
		if (field_integer(finding, "tensor", -1) >= n_tensors)
			return error_format("finding %zu names a tensor that it does not have",
					    i + 1);
	}
	if (!json_array_size(field(report, "findings")) && stated != VERDICT_NONE &&
	    stated != VERDICT_UNKNOWN)
		return error_format("its verdict has no finding");
	return NULL;
}

static struct error *check_contents(const json_t *report)
{
	enum verdict verdict;
	if (field_integer(report, "format", 0) < 1 ||
	    !verdict_parse(field_string(report, "verdict"), &verdict))
		return error_format("it has no format or no verdict");
	TRY(check_paths(report));
	for (size_t i = 0; i < ARRAY_SIZE(lists); i++)
		TRY(check_list(report, lists[i].name, lists[i].required));
	for (int inner = 0; inner < 2; inner++) {
		size_t i;
		json_t *tensor;
		json_array_foreach (field(report, inner ? "inner_values" : "tensors"), i, tensor)
			TRY(check_tensor(tensor));
	}
	return check_findings(report, verdict);
}

struct error *validity_check(const json_t *report)
{
	int64_t format = field_integer(report, "format", 0);
	if (format > CAPTURE_FORMAT)
		return error_format("is in format %lld, and this diverge reads up to format %d;"
				    " use a newer diverge",
				    (long long)format, CAPTURE_FORMAT);
	return error_prefix(check_contents(report), "is damaged");
}
