#pragma once
#include "support.h"

// Fails unless the files look like a model that this Paddle reads. Paddle itself crashes on one that does not parse.
// With no `parameters`, `program` is a folder that holds `__model__` and a file for each parameter.
void check_model_files(const Text &program, const Text &parameters);
