#include "doctor/doctor.h"

#include "report/print.h"

#include <stdarg.h>
#include <string.h>

// What follows this is to be pasted into a shell, so it is never wrapped.
#define BEFORE_COMMAND ", or run: "

void doctor_say(struct doctor *doctor, enum health health, const char *subject, const char *format,
		...)
{
	static const char *const marks[] = { "ok", "note", "FAILED" };
	va_list arguments;
	va_start(arguments, format);
	auto_free char *words = xvasprintf(format, arguments);
	va_end(arguments);
	auto_free char *label = xasprintf("%-7s%-16s", marks[health], subject);
	const char *run = strstr(words, BEFORE_COMMAND);
	int length = (int)(run ? (size_t)(run - words) + strlen(BEFORE_COMMAND) : strlen(words));
	print_paragraph(stdout, label, "%.*s", length, words);
	if (run)
		print_line(stdout, "%*s%s", (int)strlen(label), "", words + length);
	fflush(stdout);
	doctor->failed |= health == HEALTH_FAILED;
}

bool doctor_run(const struct session_options *options)
{
	struct doctor doctor = { .options = options, .arena = arena_create(NULL) };
	doctor_check_python(&doctor);
	doctor_check_debugger(&doctor);
	bool can_run = !doctor.failed;
	const char *triton = doctor_check_gpu(&doctor);
	if (can_run)
		doctor_try_backend(&doctor, "cpu");
	else
		doctor_say(&doctor, HEALTH_NOTE, "known faults",
			   "not tried; mend the failures first");
	if (can_run && triton && !doctor.interrupted)
		doctor_try_backend(&doctor, triton);
	arena_release(doctor.arena);
	return !doctor.failed;
}
