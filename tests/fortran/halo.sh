#!/usr/bin/env bash
# halo.sh <test_fortran> <mpiexec> <halo>: two ranks give the field that one does.
set -euo pipefail
"$1" probe

# Open MPI refuses root, as in a container, and more ranks than cores.
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
export OMPI_MCA_rmaps_base_oversubscribe=1 PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe
export OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader OMPI_MCA_mpi_yield_when_idle=1

one=$("$2" -n 1 "$3")
two=$("$2" -n 2 "$3")
printf '%s\n' "one rank:  $one" "two ranks: $two"
[[ $one == checksum* && $one == "$two" ]]
