#include "terminal.h"

#include <curses.h>
#include <locale.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <term.h>
#include <termios.h>

enum {
	ESCAPE_DELAY_MS = 25,
	SIGNAL_STACK_BYTES = 1 << 16,
};

static SCREEN *screen;
static struct termios original;
static char farewell[256]; // leaves the full screen, for a handler that cannot call curses
static volatile sig_atomic_t pending;

static void on_request(int signal)
{
	if (pending != TERMINAL_TERMINATE)
		pending = signal == SIGINT ? TERMINAL_INTERRUPT : TERMINAL_TERMINATE;
}

static void on_fatal(int signal)
{
	if (write(STDOUT_FILENO, farewell, strlen(farewell)) >= 0)
		tcsetattr(STDIN_FILENO, TCSAFLUSH, &original);
	raise(signal);
}

// Curses itself handles suspending and resizing.
static void catch_signals(void)
{
	static const int requests[] = { SIGINT, SIGTERM, SIGHUP };
	static const int fatal[] = { SIGQUIT, SIGILL,  SIGTRAP, SIGABRT, SIGBUS,  SIGFPE,
				     SIGUSR1, SIGSEGV, SIGUSR2, SIGPIPE, SIGALRM, SIGXCPU,
				     SIGXFSZ, SIGPROF, SIGSYS,	SIGPWR,	 SIGIO,	  SIGVTALRM };
	static char stack[SIGNAL_STACK_BYTES];
	sigaltstack(&(stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) }, NULL);
	const struct sigaction request = { .sa_handler = on_request, .sa_flags = SA_RESTART };
	const struct sigaction last = { .sa_handler = on_fatal,
					.sa_flags = (int)(SA_RESETHAND | SA_ONSTACK) };
	for (size_t i = 0; i < ARRAY_SIZE(requests); i++)
		sigaction(requests[i], &request, NULL);
	for (size_t i = 0; i < ARRAY_SIZE(fatal); i++) {
		struct sigaction before;
		if (sigaction(fatal[i], NULL, &before) == 0 && before.sa_handler == SIG_DFL)
			sigaction(fatal[i], &last, NULL);
	}
}

static void compose_farewell(void)
{
	static const char *const names[] = { "sgr0", "rmkx", "cnorm", "rmcup" };
	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		const char *sequence = tigetstr(names[i]);
		// "$<" begins padding, which only curses understands.
		if (sequence && !strstr(sequence, "$<"))
			strncat(farewell, sequence, sizeof(farewell) - strlen(farewell) - 1);
	}
}

// Curses prefers exported LINES and COLUMNS to the window's size, and they go stale. They stay in
// the environment, which the script inherits.
static bool follow_window(void)
{
	struct winsize size;
	if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) < 0 || !size.ws_row || !size.ws_col ||
	    !is_term_resized(size.ws_row, size.ws_col))
		return false;
	resize_term(size.ws_row, size.ws_col);
	clearok(curscr, true);
	return true;
}

bool terminal_is_usable(void)
{
	int status;
	if (setupterm(NULL, STDOUT_FILENO, &status) != OK)
		return false;
	bool moves = tigetstr("cup") != NULL;
	del_curterm(cur_term);
	return moves;
}

struct error *terminal_init(void)
{
	// Numbers keep their C form.
	setlocale(LC_CTYPE, "");
	if (tcgetattr(STDIN_FILENO, &original) < 0)
		return error_errno("cannot use the terminal");
	catch_signals();
	screen = newterm(NULL, stdout, stdin);
	if (!screen)
		return error_format("curses does not know this terminal; set TERM");
	compose_farewell();
	cbreak();
	noecho();
	nonl();
	keypad(stdscr, true);
	nodelay(stdscr, true);
	set_escdelay(ESCAPE_DELAY_MS);
	// Otherwise a refresh gives up when keys are waiting.
	typeahead(-1);
	return NULL;
}

void terminal_deinit(void)
{
	if (!screen)
		return;
	endwin();
	delscreen(take(screen));
	farewell[0] = '\0';
}

int terminal_read_key(void)
{
	wint_t key;
	int kind = get_wch(&key);
	bool resized = follow_window();
	if (kind == ERR)
		return resized ? TERMINAL_RESIZED : -1;
	if (kind == KEY_CODE_YES && key == KEY_RESIZE)
		return TERMINAL_RESIZED;
	if (kind == KEY_CODE_YES)
		return key == KEY_ENTER ? '\n' : TERMINAL_KEY((int)key);
	if (key == '\b' || key == 0x7f)
		return TERMINAL_KEY(KEY_BACKSPACE);
	return key == '\r' ? '\n' : (int)key;
}

enum terminal_signal terminal_take_signal(void)
{
	return (enum terminal_signal)__atomic_exchange_n(&pending, TERMINAL_QUIET,
							 __ATOMIC_RELAXED);
}
