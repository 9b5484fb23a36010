// Slurm's own headers, with C linkage.
#pragma once

extern "C" {
#include <slurm/slurm_version.h>
#include <slurm/spank.h>
}
