# Prometheus alert rules for lanewheel. metrics.md says what each means and what to try.
groups:
  - name: lanewheel
    rules:
      # Many keys retry at once, and retries and failures outnumber the work that gets done.
      - record: scheduler:lanewheel_outage:keys
        expr: |
          sum without (state) (lanewheel_held_keys{state="retrying"}) >= 10
          and
          rate(lanewheel_retried_total[5m])
            + ignoring (why) rate(lanewheel_ended_total{why="failed"}[5m])
            >= ignoring (why) rate(lanewheel_ended_total{why="done"}[5m])

      # Most of the room is taken, though jobs are getting done.
      - record: scheduler:lanewheel_flood:fill
        expr: |
          lanewheel_jobs / lanewheel_max_jobs >= 0.9
          and ignoring (why) rate(lanewheel_ended_total{why="done"}[5m]) > 0
          unless scheduler:lanewheel_outage:keys

      - record: scheduler:lanewheel_held_keys:sum
        expr: sum without (state) (lanewheel_held_keys)

      - alert: LanewheelOutage
        expr: scheduler:lanewheel_outage:keys
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "{{ $value }} keys of {{ $labels.scheduler }} are retrying, and little gets done."

      - alert: LanewheelKeyStuck
        expr: |
          lanewheel_oldest_job_seconds > 300
          and scheduler:lanewheel_held_keys:sum > 0
          unless scheduler:lanewheel_outage:keys
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ $labels.scheduler }} holds keys, and has a job {{ $value | humanizeDuration }} old.

      - alert: LanewheelFlood
        expr: scheduler:lanewheel_flood:fill
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.scheduler }} is at {{ $value | humanizePercentage }} of max_jobs."

      - alert: LanewheelBacklog
        expr: |
          lanewheel_oldest_job_seconds > 300
          and scheduler:lanewheel_held_keys:sum == 0
          unless scheduler:lanewheel_flood:fill
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ $labels.scheduler }} holds no key, but has a job {{ $value | humanizeDuration }} old.

      # The sum grows when a wait ends.
      - alert: LanewheelSubmitterStuck
        expr: lanewheel_waiting_submitters > 0 and increase(lanewheel_submit_wait_seconds_sum[3m]) == 0
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "{{ $value }} threads wait for room in {{ $labels.scheduler }}, and none gets any."

      - alert: LanewheelWorkersBlocked
        expr: lanewheel_blocked_workers / (lanewheel_max_workers > 0) >= 0.75
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: >-
            {{ $value | humanizePercentage }} of the workers that {{ $labels.scheduler }} may have
            are blocked.

      - alert: LanewheelTimerOverdue
        expr: lanewheel_overdue_timer_seconds > 1
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: >-
            A timer of {{ $labels.scheduler }} was due {{ $value | humanizeDuration }} ago, and has
            not begun.

      - alert: LanewheelTimersLate
        expr: histogram_quantile(0.99, rate(lanewheel_timer_lateness_seconds_bucket[5m])) > 0.25
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: >-
            One in 100 timers of {{ $labels.scheduler }} begins {{ $value | humanizeDuration }} late.
