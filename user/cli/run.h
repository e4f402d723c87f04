#pragma once

#include <stdbool.h>

/* Whether a command line without a command's name is for `run`, and not for `record`. */
bool words_name_a_script(char **words);
