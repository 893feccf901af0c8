/* Decodes an image with the library alone, as a C program would: decode png|jpeg PATH. Prints the CPU seconds. */
#include <png.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <turbojpeg.h>

static int decode_png(FILE *file) {
  png_structp png = png_create_read_struct(PNG_LIBPNG_VER_STRING, NULL, NULL, NULL);
  png_infop info = png_create_info_struct(png);
  png_init_io(png, file);
  png_read_png(png, info, PNG_TRANSFORM_EXPAND | PNG_TRANSFORM_SWAP_ENDIAN, NULL);
  png_destroy_read_struct(&png, &info, NULL);
  return 0;
}

static int decode_jpeg(FILE *file) {
  enum { MAX_FILE_BYTES = 1 << 26 };
  unsigned char *bytes = malloc(MAX_FILE_BYTES), *pixels = NULL;
  size_t size = bytes ? fread(bytes, 1, MAX_FILE_BYTES, file) : 0;
  int width, height, subsampling, color_space;
  tjhandle handle = tjInitDecompress();
  int status = tjDecompressHeader3(handle, bytes, size, &width, &height, &subsampling, &color_space);
  if (status == 0) pixels = malloc((size_t)width * height * 3);
  if (status == 0) status = tjDecompress2(handle, bytes, size, pixels, width, 0, height, TJPF_RGB, 0);
  tjDestroy(handle);
  free(pixels);
  free(bytes);
  return status;
}

int main(int argc, char **argv) {
  clock_t start = clock();
  FILE *file = argc == 3 ? fopen(argv[2], "rb") : NULL;
  if (!file) return 2;
  int status = strcmp(argv[1], "png") == 0 ? decode_png(file) : decode_jpeg(file);
  (void)fclose(file);
  printf("%f\n", (double)(clock() - start) / CLOCKS_PER_SEC);
  return status;
}
