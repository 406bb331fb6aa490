groups:
  - name: normfusion
    rules:
      - alert: NormfusionStopped
        expr: normfusion_stopped > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Part of {{ $labels.instance }} has stopped. Its log and /readyz give the remedy.
      - alert: NormfusionNoWorker
        expr: absent(normfusion_stopped)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No worker is running. Testimony that expires before one does is lost.
      - alert: NormfusionPaused
        expr: normfusion_paused > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is waiting for {{ $labels.server }}."
      - alert: NormfusionCannotPurge
        expr: normfusion_purge_refused > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Kafka still holds what was erased. `normfusion status` says why.
      - alert: NormfusionFallingBehind
        expr: histogram_quantile(0.5, sum by (le) (rate(normfusion_delay_seconds_bucket[5m]))) > 10
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Most events take over 10 seconds to reach subscribers. Add workers.
      - alert: NormfusionManyRejections
        expr: sum(rate(normfusion_rejections_total[10m])) > 0.01 * sum(rate(normfusion_events_total[10m]))
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Over 1% of events are rejected. `normfusion rejected` shows why.
