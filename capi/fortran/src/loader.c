/* Finds and opens libcbx for the Fortran module, once. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { oldest_version = 10000, next_major_version = 20000 };

static const char soname[] = "libcbx.so.1";

static void* library;
static const char* library_name;
static char problem[4096];

/* In library.f90. Calls cbx_fortran_symbol for each function. */
void cbx_fortran_bind(void);

static void append(const char* text) {
  const size_t used = strlen(problem);
  snprintf(problem + used, sizeof problem - used, "%s", text);
}

static void try_to_open(const char* name) {
  library_name = name;
  library = dlopen(name, RTLD_NOW | RTLD_LOCAL);
  if (library == NULL) {
    append(" Tried ");
    append(name);
    append(" (");
    append(dlerror());
    append(").");
  }
}

static void open_library(void) {
  /* Two copies of the library would not know each other's memory, so one that is there wins. */
  library_name = soname;
  library = dlopen(soname, RTLD_NOW | RTLD_NOLOAD);
  if (library != NULL) {
    return;
  }
  const char* chosen = getenv("CBX_LIBRARY");
  if (chosen != NULL && chosen[0] != '\0') {
    append("Cannot load the library that CBX_LIBRARY names.");
    try_to_open(chosen);
    return;
  }
  append("Cannot load the cbx library.");
#ifdef CBX_FORTRAN_LIBRARY
  try_to_open(CBX_FORTRAN_LIBRARY);
#endif
  if (library == NULL) {
    try_to_open(soname);
  }
}

typedef void (*any_function)(void);

any_function cbx_fortran_symbol(const char* name) {
  const void* found = dlsym(library, name);
  if (found == NULL && problem[0] == '\0') {
    snprintf(problem, sizeof problem, "%s is too old, or is not cbx: it has no %s.", library_name,
             name);
  }
  any_function function = NULL;
  memcpy(&function, &found, sizeof function);
  return function;
}

static void check_version(void) {
  uint32_t (*const version_of)(void) = (uint32_t(*)(void))cbx_fortran_symbol("cbx_version");
  if (version_of == NULL) {
    return;
  }
  const unsigned version = version_of();
  if (version < oldest_version || version >= next_major_version) {
    snprintf(problem, sizeof problem, "%s is cbx %u.%u.%u, and this module needs 1.x.",
             library_name, version / 10000, version / 100 % 100, version % 100);
  }
}

static void load(void) {
  open_library();
  if (library != NULL) {
    problem[0] = '\0';
    check_version();
    cbx_fortran_bind();
  }
  if (problem[0] != '\0') {
    append(" Install cbx 1.x, and set CBX_LIBRARY to the path of its libcbx.so.1");
  }
}

/* NULL if the library is ready, else why it is not. */
const char* cbx_fortran_load(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, load);
  return problem[0] != '\0' ? problem : NULL;
}
