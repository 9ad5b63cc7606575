/* The same from C, with the default schedule. */
#include <hone/hone.h>
#include <stdio.h>

int main(void) {
  float a[] = {1, 2, 3, 4};
  float b[] = {5, 6, 7, 8};
  float c[4] = {0};
  void* args[] = {a, b, c};
  hone_library* library = NULL;
  hone_kernel* kernel = NULL;
  const int failed = hone_open(NULL, &library) ||
                     hone_compile(library, "matmul M=2 N=2 K=2", "cpu", NULL, &kernel) ||
                     hone_run(kernel, args, NULL);
  if (failed) puts(hone_last_error());
  hone_release(kernel);
  hone_close(library);
  printf("%g %g\n%g %g\n", c[0], c[1], c[2], c[3]);
  return failed || c[3] != 50;
}
