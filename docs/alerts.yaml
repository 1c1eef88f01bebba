# Example Prometheus rules. operating.md says what each alert means and what to do.
# Every process reports the deployment-wide gauges, so the rules take their maximum. Give each deployment its own job.
groups:
  - name: book-outbound
    rules:
      - alert: OutboundNotScraped
        expr: absent(outbound_server_up)
        for: 2m
        labels: { severity: page }
        annotations: { summary: 'No outbound process answers Prometheus.' }
      - alert: OutboundProcessorStopped
        expr: outbound_processor_status{status="stopped"} == 1
        labels: { severity: page }
        annotations: { summary: '{{ $labels.processor }} has stopped on {{ $labels.instance }}.' }
      - alert: OutboundProcessorWaiting
        expr: sum without (status) (outbound_processor_status{status=~"joining|waiting"}) == 1
        for: 2m
        labels: { severity: page }
        annotations: { summary: '{{ $labels.processor }} on {{ $labels.instance }} waits for a server.' }
      - alert: OutboundRuleFailed
        expr: outbound_stalled_partitions > 0
        labels: { severity: page }
        annotations: { summary: 'A rule of {{ $labels.processor }} throws on {{ $labels.instance }}.' }
      - alert: OutboundNoWorker
        expr: max by (job, processor) (outbound_workers) == 0
        for: 2m
        labels: { severity: page }
        annotations: { summary: 'No process runs {{ $labels.processor }}.' }
      - alert: OutboundServerDown
        expr: max by (job, server) (outbound_server_up) == 0
        for: 2m
        labels: { severity: page }
        annotations: { summary: 'No process can read from {{ $labels.server }}.' }
      - alert: OutboundLagHigh
        expr: max by (job, processor) (outbound_lag_records) > 10000
        for: 10m
        labels: { severity: page }
        annotations: { summary: '{{ $labels.processor }} is {{ $value }} records behind.' }
      - alert: OutboundStepsSlow
        expr: histogram_quantile(0.99, sum by (job, processor, le) (rate(outbound_step_seconds_bucket[5m]))) > 2
        for: 15m
        labels: { severity: ticket }
        annotations: { summary: 'The slowest steps of {{ $labels.processor }} take over 2 s.' }
      - alert: OutboundRequestsStuck
        expr: max by (job) (outbound_stuck_requests) > 0
        for: 5m
        labels: { severity: page }
        annotations: { summary: '{{ $value }} requests are stuck.' }
      - alert: OutboundPlatformFailing
        expr: max by (job) (outbound_platform_failing_since_seconds) > 0
        for: 2m
        labels: { severity: page }
        annotations: { summary: 'The platform does not answer, and orders wait.' }
      - alert: OutboundDeadLetters
        expr: max by (job) (outbound_dead_letters) > 0
        labels: { severity: ticket }
        annotations: { summary: '{{ $value }} records could not be used.' }
      - alert: OutboundCallbacksFlagged
        expr: max by (job) (outbound_flagged_callbacks) > 0
        labels: { severity: ticket }
        annotations:
          { summary: '{{ $value }} shipments or callbacks do not fit their orders: see outbound flags list.' }
      - alert: OutboundCopiesQuarantined
        expr: max by (job) (outbound_quarantined_copies) > 0
        for: 1h
        labels: { severity: ticket }
        annotations: { summary: '{{ $value }} copies are in quarantine.' }
      - alert: OutboundAuditFindings
        expr: max by (job) (outbound_audit_findings) > 0
        labels: { severity: page }
        annotations: { summary: 'The last audit had {{ $value }} findings.' }
      - alert: OutboundAuditOverdue
        expr: time() - max by (job) (outbound_audit_timestamp_seconds) > 2 * 86400
        for: 1h
        labels: { severity: ticket }
        annotations: { summary: 'No audit has run for two days.' }
