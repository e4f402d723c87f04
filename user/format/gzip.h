/* Compresses into a file. Write errors are left on that. */
#pragma once

#include <stdio.h>

struct gzip;

struct gzip *gzip_open(FILE *out);

/* As a stream's drain, with the gzip as its context. */
int gzip_write(void *gzip, const void *bytes, size_t length);

/* Writes the end and frees it. */
void gzip_close(struct gzip *gzip);
