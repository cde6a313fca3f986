/* What is wrong now: a walk over every stripe's keys, by the thread that asks. The workers keep no
 * account for it, so it costs them nothing while nobody looks. */
#ifndef EXEC_SURVEY_H
#define EXEC_SURVEY_H

#include "exec/exec.h"

/* Fills in the ages, and the held keys by state. */
void survey_report(struct exec *exec, lnw_stats *stats);

/* As lnw_troubled_keys(). Returns how many it has listed. */
size_t survey_list(struct exec *exec, lnw_troubled_key *keys, size_t capacity);

void survey_sum_tasks(struct exec *exec, struct task_totals *totals);

#endif
