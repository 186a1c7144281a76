# Prometheus alert rules for `ironwake serve --health-addr`. docs/monitoring.md explains each.
# Every replica reports the whole fleet, so the fleet's gauges are joined with max, never with sum.
groups:
  - name: ironwake
    rules:
      - alert: IronwakeAbsent
        expr: absent(ironwake_build_info)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No Ironwake can be scraped.
          description: Machines cannot netboot while it is down. Check the process and its --health-addr.
      - alert: IronwakeNoLeader
        expr: max by (job) (ironwake_leader) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No replica runs the controller.
          description: Nothing is allocated or powered. The log says why the Lease cannot be taken.
      - alert: IronwakeSeveralLeaders
        expr: sum by (job) (ironwake_leader) > 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Several replicas run the controller.
          description: Give all replicas the same --namespace, and leave leader election on.
      - alert: IronwakeStoreUnreachable
        expr: ironwake_store_up == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot watch its store."
          description: No machine can register or fetch its config there. Run `ironwake doctor`.
      - alert: IronwakeReconcileFailing
        expr: sum by (job, cause) (rate(ironwake_reconcile_errors_total{cause!="conflict"}[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The controller's writes keep failing as {{ $labels.cause }}."
          description: The leader's log names the object and the cause.
      - alert: IronwakeMachinesStalled
        expr: max by (job, reason) (ironwake_stalled_machines{registered="true"}) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Servers stalled with {{ $labels.reason }}: {{ $value }}."
          description: "`ironwake get servers` names them, with the cause and the fix."
      - alert: IronwakeMachinesCannotRegister
        # The other reasons are common for machines that are not meant to boot from Ironwake.
        expr: max by (job, reason) (ironwake_stalled_machines{registered="false", reason=~"NoBootFiles|NoAgent|RegistrationRefused"}) > 0
        for: 10m
        labels: {severity: info}
        annotations:
          summary: "New machines stalled with {{ $labels.reason }}: {{ $value }}."
          description: Run `ironwake get servers` where `ironwake serve` runs.
      - alert: IronwakeServersNeedAction
        expr: max by (job, phase) (ironwake_servers{phase=~"Failed|Held"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Servers that are {{ $labels.phase }}: {{ $value }}."
          description: Their conditions give the reason, and the command for each way on.
      - alert: IronwakeClaimsWaiting
        expr: max by (job, kind) (ironwake_waiting_claims) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.kind }} claims that have no server: {{ $value }}."
          description: The claim's conditions say why no server is taken.
      - alert: IronwakePowerControlFailing
        expr: max by (job) (ironwake_server_warnings{condition="PowerControl"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Servers whose power cannot be read or switched: {{ $value }}."
          description: Their condition PowerControl has the error.
      - alert: IronwakeEnvironmentFailed
        expr: max by (job) (max_over_time(ironwake_failed_environments[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Environments that cannot be downloaded: {{ $value }}."
          description: "`ironwake get environments` has the error."
      - alert: IronwakeObjectsMalformed
        expr: max by (job) (ironwake_malformed_objects) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Objects in the store that cannot be read: {{ $value }}."
          description: Wipes and configs that depend on them wait. `ironwake check` says why.
      - alert: IronwakeLimitReached
        expr: sum by (job, limit) (rate(ironwake_limit_refusals_total[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Ironwake stays at its limit on {{ $labels.limit }}."
          description: Look for a flood on the boot network.
