/* Writes a picture with stb_image_write and reads it back with stb_image. */
#define STB_IMAGE_IMPLEMENTATION
#define STB_IMAGE_WRITE_IMPLEMENTATION
#define STBI_ONLY_PNG
#define STBI_NO_LINEAR
#define STBI_NO_STDIO
#define STBI_WRITE_NO_STDIO
#include <stb/stb_image.h>
#include <stb/stb_image_write.h>

enum { WIDTH = 5, HEIGHT = 3 };
unsigned char picture[WIDTH * HEIGHT * 3];

int main(void) {
  for (unsigned at = 0; at < sizeof picture; at++)
    picture[at] = at % 7 * 31;
  int size = 0, width = 0, height = 0, channels = 0;
  unsigned char *file = stbi_write_png_to_mem(picture, 0, WIDTH, HEIGHT, 3, &size);
  stbi_us *pixels = stbi_load_16_from_memory(file, size, &width, &height, &channels, 4);
  return !pixels || width != WIDTH || pixels[1] != picture[1] * 257;
}
