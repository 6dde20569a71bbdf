// A released path, kept for the programs that include it.
#pragma once

#include <warpline/host/detail/launch_rules.cuh>
