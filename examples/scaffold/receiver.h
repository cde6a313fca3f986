/* The far end of the webhooks: an unreliable HTTP server on loopback, which checks the sender. */
#ifndef EXAMPLES_RECEIVER_H
#define EXAMPLES_RECEIVER_H

#include <lanewheel/task.h>

/* Customers are numbered from 0, and each one's messages from 1. */
enum { CUSTOMERS = 12, MESSAGES_EACH = 50 };

/* The most requests that each customer takes. */
enum { AGREED_PER_SECOND = 50, AGREED_BURST = 10 };

void receiver_start(void);
const char *receiver_url(void);

/* Records the sender's word on how a message ended. Call it under the customer's key. */
void receiver_note_end(unsigned customer, unsigned number, const lnw_end *end);

/* Prints both sides' counts. False if a message was lost, out of order or too soon. */
bool receiver_stop_and_report(unsigned accepted);

#endif
