// A crash inside somebody else's library, explained to the user where its cause is known.
#pragma once

void crash_watch(void);
// Until it is set to NULL, a crash of this thread prints `note` and ends the process with exit 1.
void crash_explain(const char *note);
