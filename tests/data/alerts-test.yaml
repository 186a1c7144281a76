# For `promtool test rules`. A rule's words are left to `promtool check rules`, so this reads ALERTS.
rule_files: [../../deploy/alerts.yaml]
tests:
  - name: a busy and healthy site with two replicas is quiet
    interval: 1m
    input_series:
      - {series: 'ironwake_build_info{job="i",instance="a"}', values: 1x60}
      - {series: 'ironwake_leader{job="i",instance="a"}', values: 1x29 0x30}
      - {series: 'ironwake_leader{job="i",instance="b"}', values: 0x30 1x29}
      - {series: 'ironwake_store_up{job="i",instance="a"}', values: 1x29 0 1x29}
      - {series: 'ironwake_reconcile_errors_total{job="i",cause="conflict"}', values: 0+9x60}
      - {series: 'ironwake_reconcile_errors_total{job="i",cause="unavailable"}', values: 0x20 5x39}
      - {series: 'ironwake_stalled_machines{job="i",registered="true",reason="NoAgent"}', values: 0x25 1x5 0x28}
      - {series: 'ironwake_stalled_machines{job="i",registered="false",reason="MacDenied"}', values: 9x60}
      - {series: 'ironwake_servers{job="i",phase="Provisioned"}', values: 9x60}
      - {series: 'ironwake_servers{job="i",phase="Held"}', values: 0x60}
      - {series: 'ironwake_waiting_claims{job="i",kind="ServerSet"}', values: 0x10 3x20 0x28}
      - {series: 'ironwake_server_warnings{job="i",condition="RebootNeeded"}', values: 1x60}
      - {series: 'ironwake_failed_environments{job="i"}', values: 0x28 1 0x30}
      - {series: 'ironwake_malformed_objects{job="i"}', values: 0x60}
      - {series: 'ironwake_limit_refusals_total{job="i",limit="transfers"}', values: 0x27 400x32}
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertstate="firing"}[1h])
        eval_time: 59m
        exp_samples: []

  - name: no process at all
    interval: 1m
    input_series:
      - {series: 'ironwake_build_info{job="i",instance="a"}', values: 1 1 stale}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 10m
        exp_samples: [{labels: '{alertname="IronwakeAbsent"}', value: 1}]

  - name: each lasting fault fires once, however many replicas report it
    interval: 1m
    input_series:
      - {series: 'ironwake_build_info{job="i",instance="a"}', values: 1x40}
      - {series: 'ironwake_leader{job="i",instance="a"}', values: 0x40}
      - {series: 'ironwake_leader{job="i",instance="b"}', values: 0x40}
      - {series: 'ironwake_leader{job="split",instance="a"}', values: 1x40}
      - {series: 'ironwake_leader{job="split",instance="b"}', values: 1x40}
      - {series: 'ironwake_store_up{job="i",instance="a"}', values: 0x40}
      - {series: 'ironwake_reconcile_errors_total{job="i",cause="invalid"}', values: 0+1x40}
      - {series: 'ironwake_stalled_machines{job="i",instance="a",registered="true",reason="NoAgent"}', values: 2x40}
      - {series: 'ironwake_stalled_machines{job="i",instance="b",registered="true",reason="NoAgent"}', values: 2x40}
      - {series: 'ironwake_stalled_machines{job="i",registered="false",reason="NoBootFiles"}', values: 1x40}
      - {series: 'ironwake_servers{job="i",instance="a",phase="Failed"}', values: 1x40}
      - {series: 'ironwake_servers{job="i",instance="b",phase="Failed"}', values: 1x40}
      - {series: 'ironwake_waiting_claims{job="i",kind="MetalMachine"}', values: 1x40}
      - {series: 'ironwake_server_warnings{job="i",condition="PowerControl"}', values: 1x40}
      # A download that fails is tried again, and does not count as failed meanwhile.
      - {series: 'ironwake_failed_environments{job="i"}', values: 1x7 0 1x7 0 1x7 0 1x7 0 1x7}
      - {series: 'ironwake_malformed_objects{job="i"}', values: 1x40}
      - {series: 'ironwake_limit_refusals_total{job="i",limit="connections"}', values: 0+50x40}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 36m
        exp_samples:
          - {labels: '{alertname="IronwakeNoLeader"}', value: 1}
          - {labels: '{alertname="IronwakeSeveralLeaders"}', value: 1}
          - {labels: '{alertname="IronwakeStoreUnreachable"}', value: 1}
          - {labels: '{alertname="IronwakeReconcileFailing"}', value: 1}
          - {labels: '{alertname="IronwakeMachinesStalled"}', value: 1}
          - {labels: '{alertname="IronwakeMachinesCannotRegister"}', value: 1}
          - {labels: '{alertname="IronwakeServersNeedAction"}', value: 1}
          - {labels: '{alertname="IronwakeClaimsWaiting"}', value: 1}
          - {labels: '{alertname="IronwakePowerControlFailing"}', value: 1}
          - {labels: '{alertname="IronwakeEnvironmentFailed"}', value: 1}
          - {labels: '{alertname="IronwakeObjectsMalformed"}', value: 1}
          - {labels: '{alertname="IronwakeLimitReached"}', value: 1}
    alert_rule_test:
      - alertname: IronwakeMachinesStalled
        eval_time: 36m
        exp_alerts:
          - exp_labels: {job: i, reason: NoAgent, severity: warning}
            exp_annotations:
              summary: "Servers stalled with NoAgent: 2."
              description: "`ironwake get servers` names them, with the cause and the fix."
