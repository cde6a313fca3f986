/* Plug-ins, from the side of the host. */
#ifndef TESTS_HOST_PLUGIN_H
#define TESTS_HOST_PLUGIN_H

#include <dlfcn.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

/* Loads a plug-in, calls its `bool plugin_run(void)` and unloads it. False if any of that fails. */
static inline bool plugin_visit(const char *path)
{
    void *plugin = dlopen(path, RTLD_NOW);
    void *symbol = plugin ? dlsym(plugin, "plugin_run") : NULL;
    if (!symbol) {
        fprintf(stderr, "%s\n", dlerror());
        return false;
    }
    bool (*run)(void);
    memcpy(&run, &symbol, sizeof run);
    return run() && dlclose(plugin) == 0;
}

#endif
