"""The names of the two files in a MetaSchedule database's folder."""

WORKLOADS = "database_workload.json"
RECORDS = "database_tuning_record.json"
