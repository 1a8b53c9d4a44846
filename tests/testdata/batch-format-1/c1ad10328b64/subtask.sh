#!/bin/bash
# Arguments: the subtask of array index 0, the record's entry, and whether Slurm keeps accounts.
export SFABRIC_BATCH=c1ad10328b64 SFABRIC_SUBTASK=$(($1 + SLURM_ARRAY_TASK_ID))
export SFABRIC_FIRST=$(((SFABRIC_SUBTASK - 1) * 2 + 1))
export SFABRIC_LAST=$((SFABRIC_SUBTASK * 2 < 5 ? SFABRIC_SUBTASK * 2 : 5))
sfabric_record={dir}/.sfabric/c1ad10328b64
sfabric_end=$sfabric_record/ended/$SFABRIC_SUBTASK
[ -e "$sfabric_end" ] && exit 0
if [ "$3" != true ] && [ ! -w "$sfabric_record/ended" ]; then
	echo "sfabric: this node cannot write to $sfabric_record; set SFABRIC_STATE to a shared directory" >&2
	exit 1
fi
(export SFABRIC_LINES=$sfabric_record/lines/$SFABRIC_SUBTASK; exec -- sh -c '[ $SFABRIC_SUBTASK != 2 -o -e mended ] || exit 3; cat >>lines.log' <"$SFABRIC_LINES")
sfabric_status=$?
[ $sfabric_status = 0 ] || sfabric_end=$sfabric_end.$2.$sfabric_status
[ -w "$sfabric_record/ended" ] && : >"$sfabric_end"
exit $sfabric_status
