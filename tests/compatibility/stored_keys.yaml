# The keys of each record on the state branch and in a marker. To rename or drop one takes a migration.
Blame: commit author
Capabilities: version apis
CheckResult: asked outcome since message
ClusterFacts: cluster capabilities replicas measured room
ClusterStatus: cluster reachable since message answered id address rebuilt targets leftBehind emptied
Decision: intent file changedBy namespace labels dependsOn renamedFrom formerNames orphans suspendedOn rolloutPolicy
  isDivided removed desired lastGood failed failure hold wave startBy starts outages home targets serving topologies
  nextTopology topologyWait why spreadOver
FleetRecord: format name lineage source commit epoch epochId recoveredUntil recoveredEpoch lostFiles
History: intent actions
HistoryEntry: time state revision commit author clusters reason
Hold: code reason since by
HookRun: revision event results isDone hasDeleteHooks
JobRun: hash outcome attempt
LimitRange: namespace name type default defaultRequest min max maxLimitRequestRatio
Measurement: query latest window
Member: cluster index replicas
NodeClass: labels taints allocatable hostPorts matching antiAffinity groups
NodeGroup: count free others ours
Outage: cause since revision
Pin: revision commit digest size inventory release topology attempt
PodSet: workload pool count requests limits labels scheduling template isAutoscaled
PodTerm: topologyKey selector namespaces namespaceSelector
Problems: refused planned
Quota: namespace name scopes hard free
RefusedCommit: by cause since problems
Release: number isUpgrade capabilities time
RemovedCluster: since status decisions
Revision: number commit inputs by
RoomFacts: seen denied kept nodes added namespaces quotas limitRanges storage
Schedule: windows usual peak
Scheduling: nodeSelector nodeAffinity tolerations hostPorts affinity antiAffinity spread priorityClass hasDeadline
Size: pool flavor replicas pools part initial poolsCustomKinds
SourceRef: ref path
SpreadTerm: topologyKey selector namespaces namespaceSelector maxSkew minDomains honorsAffinity honorsTaints
Start: at carbon insteadOf
StateBackup: home fleet decisions jobs hooks capabilities
Storage: default classes
Target: cluster index phase since replaces cleared replaced reason revision commit digest size inventory release
  topology attempt sameAs isRollback followsFailover deferred demand demandElsewhere pods formerPods mayNotRun
  passedOver schedule scheduled dormant wait next good updated
TargetStatus: sync health message revision digest joined healthySince unhealthySince unschedulableSince jobs hooks
  objects starting unreported tried applying failed wait paused checks errors cause images chart
Topology: members dependencies
TopologyRef: digest index replicas
Wait: kind name among more number wave until soak cause message then
Wave: number since soaksUntil isRevert name check standIn
