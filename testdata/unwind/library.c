/* Calls back into the program. Built as a library, and with no unwind table as a part of the program. */
long NAME(void (*function)(void))
{
	function();
	return 1;
}
