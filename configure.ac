AC_INIT([diverge], [0.1.0])
AC_CONFIG_SRCDIR([plugin/main.c])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_HEADERS([config.h])
AM_INIT_AUTOMAKE([foreign subdir-objects tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])

AC_PROG_CC
AC_USE_SYSTEM_EXTENSIONS
AM_PROG_AR
AC_PROG_RANLIB

AC_SEARCH_LIBS([pthread_create], [pthread])
AC_SEARCH_LIBS([dlopen], [dl])
PKG_CHECK_MODULES([JANSSON], [jansson >= 2.13])
PKG_CHECK_MODULES([CURSES], [ncursesw])
dnl For a program that is carried to another machine: that of a wheel, or of "make gpu-kit".
AC_SUBST([STATIC_LIBS],
	["-Wl,-Bstatic $($PKG_CONFIG --static --libs jansson ncursesw) -Wl,-Bdynamic"])
AC_ARG_ENABLE([static-libs],
	[AS_HELP_STRING([--enable-static-libs], [link jansson and ncursesw statically])])
AS_IF([test "$enable_static_libs" = yes], [JANSSON_LIBS=$STATIC_LIBS CURSES_LIBS=])
AC_CHECK_HEADER([xxhash.h], [], [AC_MSG_ERROR([xxhash.h is missing; run ./bootstrap deps])])
dnl A missing test library fails "make check", not this script.
PKG_CHECK_MODULES([CMOCKA], [cmocka], [], [CMOCKA_LIBS=-lcmocka])

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat warnings as errors])])
AS_IF([test "$enable_werror" = yes], [AC_SUBST([WERROR], [-Werror])])

AC_ARG_ENABLE([sanitizers],
	[AS_HELP_STRING([--enable-sanitizers], [build with AddressSanitizer and UBSan])])
dnl The shim is loaded into an interpreter, which AddressSanitizer would have to start with.
AS_IF([test "$enable_sanitizers" = yes], [
	AC_SUBST([SANITIZE_ADDRESS], ["-fsanitize=address -fno-omit-frame-pointer"])
	AC_SUBST([SANITIZE_UNDEFINED], ["-fsanitize=undefined -fno-sanitize-recover=all"])])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT
