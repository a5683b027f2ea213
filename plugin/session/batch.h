// The front end that asks nothing: runs a session to its end, with progress on a terminal.
#pragma once

#include "session/session.h"

// SIGINT, SIGTERM and SIGHUP interrupt the session.
void batch_run(struct session *session);
