# Example Prometheus rules.
# Every process reports the deployment-wide gauges, so the rules take their maximum. Give each deployment its own job.
groups:
  - name: book-outbound
    rules:
      - alert: OutboundNotScraped
        expr: absent(outbound_server_up)
        for: 2m
        labels: { severity: page }
        annotations:
          summary: 'No outbound process answers Prometheus.'
          action: "Check that `outbound run` is going, and Prometheus's token."
      - alert: OutboundProcessorStopped
        expr: outbound_processor_status{status="stopped"} == 1
        labels: { severity: page }
        annotations:
          summary: '{{ $labels.processor }} has stopped on {{ $labels.instance }}.'
          action: 'Follow the procedure of runbook.md that /healthz names. A restart does not help.'
      - alert: OutboundProcessorWaiting
        expr: sum without (status) (outbound_processor_status{status=~"joining|waiting"}) == 1
        for: 2m
        labels: { severity: page }
        annotations:
          summary: '{{ $labels.processor }} on {{ $labels.instance }} waits for a server.'
          action: 'Bring back the server that `/readyz` names.'
      - alert: OutboundRuleFailed
        expr: outbound_stalled_partitions > 0
        labels: { severity: page }
        annotations:
          summary: 'A rule of {{ $labels.processor }} throws on {{ $labels.instance }}.'
          action: "Report the logged error, and deploy the fix. The partition's records wait in Kafka."
      - alert: OutboundNoWorker
        expr: max by (job, processor) (outbound_workers) == 0
        for: 2m
        labels: { severity: page }
        annotations:
          summary: 'No process runs {{ $labels.processor }}.'
          action: 'Start one. The `--only` lists must cover every role.'
      - alert: OutboundServerDown
        expr: max by (job, server) (outbound_server_up) == 0
        for: 2m
        labels: { severity: page }
        annotations:
          summary: 'No process can read from {{ $labels.server }}.'
          action: 'Bring it back. Workers need no restart.'
      - alert: OutboundLagHigh
        expr: max by (job, processor) (outbound_lag_records) > 10000
        for: 10m
        labels: { severity: page }
        annotations:
          summary: '{{ $labels.processor }} is {{ $value }} records behind.'
          action: 'After a large import, wait. Otherwise add workers: see capacity.md.'
      - alert: OutboundStepsSlow
        expr: histogram_quantile(0.99, sum by (job, processor, le) (rate(outbound_step_seconds_bucket[5m]))) > 2
        for: 15m
        labels: { severity: ticket }
        annotations:
          summary: 'The slowest steps of {{ $labels.processor }} take over 2 s.'
          action: "Without high lag, look at MongoDB's disk and replication delay."
      - alert: OutboundRequestsStuck
        expr: max by (job) (outbound_stuck_requests) > 0
        for: 5m
        labels: { severity: page }
        annotations:
          summary: '{{ $value }} requests are stuck.'
          action: '`outbound status` names what each waits for.'
      - alert: OutboundPlatformFailing
        expr: max by (job, platform) (outbound_platform_failing_since_seconds > 0 or outbound_feed_failing_since_seconds > 0)
        for: 2m
        labels: { severity: page }
        annotations:
          summary: 'A platform takes no orders, or its stock feed cannot be read.'
          action: '`outbound status` gives the cause. Orders wait, and go when it is back.'
      - alert: OutboundSubscriberFailing
        expr: max by (job) (outbound_failing_subscribers) > 0
        for: 15m
        labels: { severity: ticket }
        annotations:
          summary: '{{ $value }} subscribers refuse webhooks.'
          action: '`outbound status` names each, with the cause. Their events wait for 14 days.'
      - alert: OutboundDeadLetters
        expr: max by (job) (outbound_dead_letters) > 0
        labels: { severity: ticket }
        annotations:
          summary: '{{ $value }} records could not be used.'
          action: 'Read `outbound dead-letters list`. Replay each, or dismiss it and have it sent anew.'
      - alert: OutboundCallbacksFlagged
        expr: max by (job) (outbound_flagged_callbacks) > 0
        labels: { severity: ticket }
        annotations:
          summary: '{{ $value }} shipments or callbacks do not fit their orders.'
          action: 'Do what `outbound flags list` says, and resolve each flag.'
      - alert: OutboundCopiesQuarantined
        expr: max by (job) (outbound_quarantined_copies) > 0
        for: 1h
        labels: { severity: ticket }
        annotations:
          summary: '{{ $value }} copies are in quarantine.'
          action: 'Have the warehouse look for each, then restore it or write it off.'
      - alert: OutboundBackupOverdue
        expr: time() - max by (job) (outbound_backup_timestamp_seconds) > 7 * 86400
        for: 1h
        labels: { severity: page }
        annotations:
          summary: 'There is no backup from the last seven days.'
          action: 'Run `outbound backup` daily. The changelog brings a backup up to date for 14 days.'
      - alert: OutboundAuditFindings
        expr: max by (job) (outbound_audit_findings) > 0
        labels: { severity: page }
        annotations:
          summary: 'The last audit had {{ $value }} findings.'
          action: 'Run `outbound audit`, and take the action that each finding names.'
      - alert: OutboundAuditOverdue
        expr: time() - max by (job) (outbound_audit_timestamp_seconds) > 2 * 86400
        for: 1h
        labels: { severity: ticket }
        annotations:
          summary: 'No audit has run for two days.'
          action: 'Schedule `outbound audit` daily.'
