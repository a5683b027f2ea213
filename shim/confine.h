// Keeps a fork of the script from having any effect outside its own memory.
//
// This guards against ordinary code that is run twice. It is no defence against code that tries to
// get out.
#pragma once

#include <stdbool.h>

// For a process with one thread, in which every signal is blocked. Afterwards `socket` is its only
// descriptor, and whatever else it tries ends it, with a shim_ending as its status.
bool confine(int socket);
// A system call that confine() lets through whatever it is. It sets errno as syscall() does.
long confine_own_call(long number, long first, long second, long third, long fourth);
