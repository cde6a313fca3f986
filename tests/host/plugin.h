/* Plug-ins, from the side of the host. */
#ifndef TESTS_HOST_PLUGIN_H
#define TESTS_HOST_PLUGIN_H

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

/* Loads a plug-in, calls its `int plugin_run(void)` and unloads it. Returns the answer, which is
 * the plug-in's release number, or 0 if anything fails. */
static inline int plugin_visit(const char *path)
{
    void *plugin = dlopen(path, RTLD_NOW);
    void *symbol = plugin ? dlsym(plugin, "plugin_run") : NULL;
    if (!symbol) {
        fprintf(stderr, "%s\n", dlerror());
        return 0;
    }
    int (*run)(void);
    memcpy(&run, &symbol, sizeof run);
    int release = run();
    return dlclose(plugin) == 0 ? release : 0;
}

#endif
