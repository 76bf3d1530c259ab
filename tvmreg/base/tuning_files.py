"""The names of the two files in a MetaSchedule database's folder."""

WORKLOADS = "database_workload.json"
RECORDS = "database_tuning_record.json"

# The forms in which people tune a model: a kernel for each operator, the fused kernels of `zero`,
# and those of `static_shape_tuning`, which first decomposes operators such as batch_norm.
FORMS = ("operators", "fused", "simplified")
