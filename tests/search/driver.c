/* Runs the kernel in a process of its own, so that it can be sanitised or emulated: driver PATH.
 *
 * A problem on stdin is the fields of `Search` in order. Each is a length and that many bytes, or -1 and an
 * integer. Every array gets an allocation of exactly its length. The distances and matches go to stdout. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "kernel.h"

enum { FIELDS = sizeof(Search) / sizeof(int64_t) };

static void read_bytes(void *to, size_t length) {
    if (fread(to, 1, length, stdin) != length)
        _Exit(!feof(stdin));
}

int main(int count, char **arguments) {
    if (count != 2 || !nbnn_supports(arguments[1]))
        return 2;
    for (;;) {
        int64_t fields[FIELDS], length;
        void *arrays[FIELDS] = {0};
        for (int field = 0; field < FIELDS; field++) {
            read_bytes(&length, sizeof length);
            if (length < 0) {
                read_bytes(fields + field, sizeof *fields);
            } else {
                read_bytes(arrays[field] = malloc((size_t)length), (size_t)length);
                fields[field] = (int64_t)(intptr_t)arrays[field];
            }
        }
        Search search;
        memcpy(&search, fields, sizeof search);
        if (nbnn_search(arguments[1], &search))
            return 1;
        fwrite(search.distances, sizeof(int32_t), (size_t)(search.queries * search.k), stdout);
        fwrite(search.matches, sizeof(int32_t), (size_t)(search.queries * search.k), stdout);
        fflush(stdout);
        for (int field = 0; field < FIELDS; field++)
            free(arrays[field]);
    }
}
