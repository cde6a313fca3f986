/* Comes before each file of the library, so that the model's back_off() wins over os/lock.c's. */
#pragma weak back_off
