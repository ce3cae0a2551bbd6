// Puts one launch into an OpenCL queue. This header stands alone, because exported libraries get a
// copy.
#pragma once

#include "../runtime/launch_table.h"

namespace hone_opencl {

// A sub-buffer can start at any multiple of this on the devices that we know. A Mali needs 128.
constexpr int kPartAlignment = 512;

// A launch reads a buffer through this image. It holds on to both until it gets another buffer, so
// the driver cannot give a new one the same handle.
struct Image {
  void* buffer = nullptr;
  void* image = nullptr;
  int start = 0;  // The buffer begins at this texel, which the kernel gets after the image.
};

// These are a cl_image_format and a cl_image_desc, for a buffer of texels with four words.
struct ImageFormat {
  unsigned order = 0x10b5;
  unsigned type = 0x10dc;
};
struct ImageDescription {
  unsigned kind = 0x10f6;
  size_t sizes[6] = {};
  unsigned levels[2] = {};
  const void* buffer = nullptr;
};

// These functions return a cl_int. `calls` makes the driver's calls on one kernel and one queue:
//
//   set_argument(index, bytes, value), enqueue_range(axes, first, count, group), flush()
//   make_image(format, description, status), and the static retain(memory), release(memory) and
//   ask(memory, what, eight bytes)
template <class Calls>
void release(Image& image) {
  if (image.image != nullptr) Calls::release(image.image);
  if (image.buffer != nullptr) Calls::release(image.buffer);
  image = {};
}

template <class Calls>
int view(Calls& calls, const void* buffer, size_t texels, Image& image) {
  if (image.buffer == buffer) return 0;
  release<Calls>(image);
  ImageDescription description;
  description.sizes[0] = texels;
  description.buffer = buffer;
  int status = 0;
  image.image = calls.make_image(ImageFormat{}, description, status);
  constexpr int kInvalidMemory = -38;
  if (status == kInvalidMemory) {
    // PoCL makes no image of a sub-buffer. The whole one comes second, since images have a limit.
    constexpr unsigned kParent = 0x1107;
    constexpr unsigned kOffset = 0x1108;
    size_t offset = 0;
    Calls::ask(buffer, kParent, static_cast<void*>(&description.buffer));
    Calls::ask(buffer, kOffset, &offset);
    image.start = static_cast<int>(offset / hone_launch::kTexelBytes);
    description.sizes[0] += image.start;
    image.image = calls.make_image(ImageFormat{}, description, status);
  }
  return status != 0 ? status : Calls::retain(image.buffer = const_cast<void*>(buffer));
}

// On a failure, `index` is that of the argument which was refused.
template <class Calls>
int set_arguments(Calls& calls, const hone_launch::Step& step, const void* const* buffers,
                  Image& image, int& index) {
  for (index = 0; index < step.argument_count; ++index) {
    const hone_launch::Argument& argument = step.arguments[index];
    const void* buffer = hone_launch::address_of(argument, buffers);
    const void* value = &buffer;
    if (argument.buffer == hone_launch::kNumber) value = &argument.bits;
    if (argument.buffer == hone_launch::kLocalMemory) value = nullptr;
    if (argument.texels > 0) {
      if (const int status = view(calls, buffer, argument.texels, image)) return status;
      if (const int status = calls.set_argument(index + 1, sizeof(int), &image.start))
        return status;
      value = &image.image;
    }
    if (const int status = calls.set_argument(index, argument.bytes, value)) return status;
  }
  return 0;
}

// This follows set_arguments for a kernel that takes skips, of which each buffer has one.
template <class Calls>
int set_skips(Calls& calls, const hone_launch::Step& step, const int* skips) {
  const int half = step.argument_count / 2;
  int status = 0;
  for (int i = 0; status == 0 && i < half; ++i) {
    if (const int buffer = step.arguments[i].buffer; buffer >= 0)
      status = calls.set_argument(half + i, sizeof(int), &skips[buffer]);
  }
  return status;
}

// A watchdog sees each slice as a job of its own. Too large a group can show only here, as
// CL_OUT_OF_RESOURCES.
template <class Calls>
int enqueue(Calls& calls, const hone_launch::Step& step) {
  size_t first[hone_launch::kAxes] = {};
  size_t count[hone_launch::kAxes] = {};
  unsigned axes = 1;
  for (unsigned axis = 0; axis < hone_launch::kAxes; ++axis) {
    count[axis] = step.grid[axis] * step.group[axis];
    if (count[axis] > 1) axes = axis + 1;
  }
  const size_t all = count[0];
  const size_t slice = step.slice > 0 ? step.slice * step.group[0] : all;
  int status = 0;
  for (; status == 0 && first[0] < all; first[0] += slice) {
    count[0] = slice < all - first[0] ? slice : all - first[0];
    status = calls.enqueue_range(axes, &first[0], &count[0], &step.group[0]);
    // Without a flush, the driver may join the slices into one job again.
    if (status == 0 && step.slice > 0) status = calls.flush();
  }
  return status;
}

}  // namespace hone_opencl
