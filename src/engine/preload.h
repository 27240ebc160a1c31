// Loads a shared library on a thread of its own, so that whoever needs it later finds it there.
#pragma once

// Once for each process. Until the library is there, nothing may change the environment, which its set-up
// reads.
void preload_start(const char *library);
