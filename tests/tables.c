// Shows the field tables to the tests.
//
//	tables schema          the messages and replies, as the agent's protocol.schema() has them
//	tables decode          for each line of input, the message encoded again, or the error
//	tables report CAPTURE  its report, made from the structs alone
//	tables origins CAPTURE the same, for the origins of its first graph
#include "capture/load.h"
#include "protocol/message.h"
#include "util/json.h"

#include <string.h>

static json_t *shape_of(const struct type *type, bool required);

static json_t *add_fields(json_t *fields, const struct type *type)
{
	for (const struct field *field = type->fields; field->type; field++)
		if (field->key)
			json_object_set_new(fields, field->key,
					    shape_of(field->type, field->required));
		else
			add_fields(fields, field->type);
	return fields;
}

static json_t *shape_if_present(const struct type *type)
{
	static const char *const plain[] = {
		[TYPE_FLAG] = "flag", [TYPE_INTEGER] = "integer", [TYPE_NUMBER] = "number",
		[TYPE_TEXT] = "text", [TYPE_DOCUMENT] = "json",
	};
	if (type->kind == TYPE_RECORD)
		return json_pack("{s:o}", "record", add_fields(json_object(), type));
	if (type->kind == TYPE_LIST)
		return json_pack("{s:o}", "list", shape_of(type->item, false));
	if (type->item)
		return shape_if_present(type->item);
	if (type->kind != TYPE_CHOICE)
		return json_string(plain[type->kind]);
	json_t *names = json_array();
	for (size_t i = 0; i < type->n_names; i++)
		json_array_append_new(names, json_string(type->names[i]));
	return json_pack("{s:o}", "choice", names);
}

static json_t *shape_of(const struct type *type, bool required)
{
	json_t *shape = shape_if_present(type);
	return type_is_nullable(type) && !required ? json_pack("{s:o}", "nullable", shape) : shape;
}

static json_t *schema(void)
{
	json_t *events = json_object();
	for (const struct event_type *event = event_types; event < event_types + N_EVENTS; event++)
		json_object_set_new(events, event->name,
				    json_pack("{s:o, s:o}", "message",
					      shape_of(event->message, false), "reply",
					      shape_of(event->reply, false)));
	return events;
}

static json_t *decode_input(void)
{
	json_t *results = json_array();
	auto_free char *line = NULL;
	for (size_t room = 0; getline(&line, &room, stdin) > 0;) {
		auto_message struct message message = { 0 };
		auto_error struct error *err = message_decode(line, strlen(line), &message);
		json_array_append_new(
			results,
			err ? json_text(err->message)
			    : record_write(event_types[message.event].message, &message.about));
	}
	return results;
}

static json_t *read_capture(const char *part, const char *capture)
{
	auto_report struct report *report = NULL;
	auto_error struct error *err = capture_load_report(capture, &report);
	if (err)
		return json_text(err->message);
	if (strcmp(part, "report") == 0)
		return record_write(&report_type, report);
	struct origins origins =
		capture_load_origins(capture, list_at(report->code, 0), report->arena);
	return record_write(&origins_type, &origins);
}

int main(int argc, char **argv)
{
	auto_json json_t *result = NULL;
	if (argc == 2)
		result = strcmp(argv[1], "schema") == 0 ? schema() : decode_input();
	else if (argc == 3)
		result = read_capture(argv[1], argv[2]);
	return json_dumpf(result, stdout, JSON_ENCODE_ANY) != 0;
}
