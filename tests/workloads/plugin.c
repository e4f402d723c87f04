/* A library whose `run` spins in a function called PLUGIN_NAME, with a frame of PLUGIN_BYTES. */
#include "work.h"

#ifndef PLUGIN_NAME
#define PLUGIN_NAME plugin
#define PLUGIN_BYTES 16
#endif

FRAME void PLUGIN_NAME(long ms)
{
	char frame[PLUGIN_BYTES];

	__asm__ volatile("" : : "r"(frame) : "memory");
	spin_ms(ms);
}

void run(long ms)
{
	PLUGIN_NAME(ms);
	NO_TAIL_CALL();
}
