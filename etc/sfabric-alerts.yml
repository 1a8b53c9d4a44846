# Prometheus alert rules for sfabric serve. They expect a scrape job named sfabric.
groups:
  - name: sfabric
    rules:
      - alert: SfabricServeDown
        expr: up{job="sfabric"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: sfabric serve does not answer, so node load has no effect on placement
          description: See systemctl status sfabric-serve on {{ $labels.instance }}.

      - alert: SfabricNoFabric
        expr: sfabric_fabric_readable == 0 or sfabric_plugin_hosts == 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: No fabric is loaded, so jobs are placed with no regard to bandwidth
          description: Run topo-rebuild, then sfabric check.

      - alert: SfabricPluginSilent
        expr: sfabric_plugin_status_readable == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The plugin's status file is missing or unreadable
          description: Run sfabric check, and look for sfabric in slurmctld's log.

      - alert: SfabricSuspended
        expr: sfabric_plugin_suspended == 1
        labels: {severity: critical}
        annotations:
          summary: Repeated faults have left all jobs to cons_tres
          description: The faults are in slurmctld's log.

      - alert: SfabricFaults
        expr: increase(sfabric_faults_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: The plugin has caught a fault
          description: The fault is in slurmctld's log.

      - alert: SfabricConfigRefused
        expr: sfabric_config_refused == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: fabric.toml is refused, and the last good one stays in force
          description: sfabric check gives the line and the key.

      - alert: SfabricManyFallbacks
        expr: |
          sum without (cause) (increase(sfabric_fallbacks_total{cause!~"shadow|own_layout"}[1h]))
            > 5 + 0.2 * sum without (level) (increase(sfabric_started_jobs_total[1h]))
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: More than a fifth of jobs fall back to cons_tres
          description: See sfabric_fallbacks_total for the cause, and run sfabric check.

      - alert: SfabricSlowDecisions
        expr: histogram_quantile(0.99, rate(sfabric_decision_duration_seconds_bucket[15m])) > 0.1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: One decision in a hundred takes more than 100 ms
          description: Look at the load on the controller's machine, and at sdiag.

      - alert: SfabricShortfall
        expr: |
          increase(sfabric_shortfall_gbps_count[6h]) > 3 + 0.25 * increase(sfabric_bandwidth_gbps_count[6h])
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: More than a quarter of level {{ $labels.level }} jobs get less bandwidth than they ask for
          description: See sfabric explain --since 6h. Lower the level's floor, or let it wait longer.

      - alert: SfabricUplinkSaturated
        expr: sfabric_uplink_load_ratio > 1
        for: 2h
        labels: {severity: info}
        annotations:
          summary: The modelled load on the uplinks of {{ $labels.group }} exceeds their capacity
          description: sfabric web shows the group and its jobs.

      - alert: SfabricDegradedCables
        expr: sfabric_degraded_cables{kind!="unknown"} > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "Cables that are {{ $labels.kind }}: {{ $value }}"
          description: sfabric check names their ports.

      - alert: SfabricBrokenHardware
        expr: sfabric_hardware_faults{kind!~"narrow-cable|slow-cable|unknown-rate"} > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Faults of the kind {{ $labels.kind }}: {{ $value }}"
          description: sfabric check names them, the jobs that they affect, and the command that drains their nodes.

      - alert: SfabricFabricStale
        expr: sfabric_fabric_age_seconds > (sfabric_fabric_stale_after_seconds > 0)
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: No discovery has succeeded within stale_after
          description: Run topo-rebuild by hand to see why, and check its cron line or timer.

      # A site that runs no agents is spared, and so are a few nodes in repair.
      - alert: SfabricSilentAgents
        expr: |
          sfabric_silent_agents > 0.05 * (sfabric_silent_agents + sfabric_reporting_agents)
            and max_over_time(sfabric_reporting_agents[1d]) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Nodes whose agent is silent: {{ $value }}"
          description: sfabric nodes lists them last.
