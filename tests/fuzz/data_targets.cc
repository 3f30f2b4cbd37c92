#include <algorithm>

#include "quantizer/node_recipe.h"
#include "runtime/base/archive.h"
#include "tests/fuzz/targets.h"
#include "tools/commands/recipe_file.h"
#include "training/data/class_folders.h"
#include "training/data/image_formats.h"
#include "training/data/labels.h"
#include "training/data/npy.h"
#include "training/data/sample_files.h"
#include "training/data/tasks/coco.h"

namespace pare::fuzz {
namespace {

using namespace std::string_literals;

void read_array(const NpyFile& array) {
  array.all().cast(DataType::kFloat32);
  if (!array.shape().empty() && array.shape()[0] > 0) array.row(array.shape()[0] - 1);
}

std::string npy(const std::string& type, bool column_major, const std::string& shape,
                size_t bytes) {
  const std::string header =
      fmt::format("{{'descr': '{}', 'fortran_order': {}, 'shape': ({}), }}\n", type,
                  column_major ? "True" : "False", shape);
  return "\x93NUMPY\1\0"s + static_cast<char>(header.size()) + '\0' + header +
         std::string(bytes, 1);
}

std::vector<std::string> npy_seeds() {
  return {npy("<f4", false, "2, 3", 24), npy(">i8", true, "2, 2, 2", 64),
          npy("|u1", false, "3,", 3), npy("|b1", false, "", 1), npy("<f2", true, "3, 1", 6)};
}

void read_npz(const Buffer& file) {
  for (const ZipMember& member : list_zip(file)) read_array(NpyFile(member.contents()));
}

// The members stand in for photos, whose decoders have targets of their own.
void read_photo_zip(const Buffer& file) {
  std::vector<ZipMember> members = list_zip(file);
  for (ZipMember& member : members) {
    member.contents();
    member.name += ".png";
  }
  const SampleFiles images = SampleFiles::in_zip("photos.zip", members);
  find_class_folders(images.paths().files);
  FileIndex(images.paths()).find(members[0].name);
}

void read_idx(const Buffer& file) {
  if (!is_gzip(file)) return read_array(NpyFile::from_idx(file));
  Unpacker unpacker = Unpacker::of_gzip(file);
  const size_t bytes = NpyFile::read_header(unpacker.lead()).file_bytes;
  read_array(NpyFile::from_idx(std::move(unpacker).to_disk(bytes)));
}

std::vector<std::string> idx_seeds() {
  const std::string labels = "\0\0\x08\1\0\0\0\3\1\0\2"s;
  // A gzip file of those labels, in one stored block.
  const std::string gzipped =
      "\x1f\x8b\x08\0\0\0\0\0\0\xff\1\x0b\0\xf4\xff"s + labels + "\x9f\xb7\x8c\xe1\x0b\0\0\0"s;
  return {labels, gzipped, "\0\0\x0d\2\0\0\0\2\0\0\0\2"s + std::string(16, 1)};
}

std::string bmp(int32_t height, int32_t bits, int32_t compression) {
  constexpr int32_t kPixelsAt = 54 + 64;
  const std::vector<int32_t> header = {0, 0,      kPixelsAt,        40,
                                       3, height, 1 + (bits << 16), compression};
  std::string file = "BM" + std::string(Buffer::adopt(header).text());
  file.resize(kPixelsAt + 24, 3);
  return file;
}

std::vector<std::string> bmp_seeds() {
  return {bmp(2, 24, 0), bmp(-2, 32, 3), bmp(2, 16, 0), bmp(2, 8, 0), bmp(2, 4, 0), bmp(2, 1, 0)};
}

// The first byte says whether the samples are rows, files, or files with their columns named.
void read_labels(const Buffer& file) {
  const ImagePaths images = {"/absent/val", {"a/1.jpg", "b/1.jpg", "caf\xc3\xa9 2.png"}};
  const Buffer labels = file.slice(1, file.size() - 1);
  const char kind = file.text()[0];
  parse_labels(labels, images.files.size(), kind == 'f' || kind == 'F' ? images : ImagePaths(),
               kind == 'F' ? LabelColumns{"b", "1"} : LabelColumns());
}

std::vector<std::string> label_seeds() {
  return {"fa/1.jpg 0 cat\nb/1.jpg 1\ncaf\xc3\xa9 2.png 2\n",
          "f\"file\";class\r\n\"a/1.jpg\";0\r\nb\\1.jpg;1\r\ncaf\xe9 2.png;2\r\n",
          "f,fold,id,label\n0,1,a/1,cat\n1,0,b/1,dog\n2,1,\"caf\xc3\xa9 2\",cat\n",
          "fA title\n\nfile\tx\ty\n/old/a/1.jpg\t0\t1\nb/1.jpg\t1\t0\ncafe\xcc\x81 2.png\t0\t1\n",
          "Fa|b\n2|a/1.jpg\n0|b/1.jpg\n1|caf\xc3\xa9 2.png\n",
          "r,name,class\n0,\"a\nb\",2\n1,c,0\n2,d,1\n",
          "r\xef\xbb\xbf# classes\n1\n\n0\n2",
          "r\xff\xfe"
          "1\0\n\0"
          "2\0\n\0"
          "0\0"s,
          'r' + npy("|u1", false, "3,", 3),
          'r' + idx_seeds()[0]};
}

std::vector<std::string> recipe_seeds() {
  return {"sparsity = 0.5\nrange = [-1, 1]\nskip = ['a', \"b\"]\nbgr = true  # why\n",
          "steps = 1_000\n[layer-sparsity]\n\"block.1\" = 0.25\nhead = 5e-1\n",
          "set = { training = false }\nmean.red = 0x10\ndata = \'\'\'a\nb\'\'\'\n"};
}

std::vector<std::string> node_rule_seeds() {
  return {"*/query/*=dynamic,bits=4,block=64", "head = activations=int16, bits=8"};
}

// The orientation tag, in a big-endian and a little-endian TIFF header.
std::vector<std::string> exif_seeds() {
  return {"MM\0*\0\0\0\x08\0\1\1\x12\0\3\0\0\0\1\0\6\0\0"s,
          "II*\0\x08\0\0\0\1\0\x12\1\3\0\1\0\0\0\3\0\0\0"s};
}

void read_coco(const Buffer& file) { CocoFile::parse(file, {"/absent/val", {"a/1.jpg", "2.png"}}); }

std::vector<std::string> coco_seeds() {
  return {R"({"images": [{"id": 7, "file_name": "1.jpg", "width": 64, "height": 48},
                         {"id": "b", "file_name": "2.png", "width": 8.0, "height": 8}],
              "categories": [{"id": 1}, {"id": 3}],
              "annotations": [{"image_id": 7, "category_id": 3, "bbox": [1, 2, 3.5, 4], "iscrowd": 1}]})"};
}

std::vector<std::string> mask_seeds() {
  return {encode_png(Image::blank(2, 3, 1)), encode_png(Image::blank(3, 2, 3))};
}

void read_bmp(const Buffer& file) { crop_and_resize(decode_bmp(file), 4, 5, 0.9F); }

}  // namespace

std::vector<Target> data_targets() {
  return {
      {"npy", [](const Buffer& file) { read_array(NpyFile(file)); }, npy_seeds},
      {"npz", read_npz, [] { return recorded_files("*.npz", 1 << 12); }},
      {"photo_zip", read_photo_zip, [] { return recorded_files("*.npz", 1 << 12); }},
      {"idx", read_idx, idx_seeds},
      {"bmp", read_bmp, bmp_seeds},
      {"exif", [](const Buffer& file) { turned_upright(Image::blank(2, 3, 3), file); }, exif_seeds},
      {"labels", read_labels, label_seeds},
      {"coco", read_coco, coco_seeds},
      {"mask", [](const Buffer& file) { decode_png_indices(file); }, mask_seeds},
      {"recipe", parse_recipe, recipe_seeds},
      {"node_rule", [](const Buffer& text) { RecipeRule::parse(text.text()); }, node_rule_seeds}};
}

}  // namespace pare::fuzz
