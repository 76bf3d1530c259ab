/* Opening a library, and finding its symbols. LOADER says how.

   KNOWN lists the symbols that are linked into this program: those that a static library offers,
   or those that a shared one imports. */
#if LOADER == OF_THE_SYSTEM
#include <dlfcn.h>

static void *library;

/* Gives why it cannot, or NULL. */
static const char *open_library(const char *path) {
  return (library = dlopen(path, RTLD_NOW | RTLD_LOCAL)) ? 0 : dlerror();
}

static void *symbol(const char *name) { return dlsym(library, name); }

#else
#define DECLARE(name) extern void known_##name(void) __asm__(#name);
#define LIST(name) {#name, known_##name},
KNOWN(DECLARE)
static const struct { const char *name; void (*address)(void); } known[] = {KNOWN(LIST){0}};

static void *known_symbol(const char *name) {
  for (size_t i = 0; known[i].name; i++)
    for (size_t at = 0; known[i].name[at] == name[at]; at++)
      if (!name[at]) return (void *)known[i].address;
  return 0;
}
#endif

#if LOADER == LINKED_IN
static const char *open_library(const char *path) { return 0; }
static void *symbol(const char *name) { return known_symbol(name); }

#elif LOADER == OWN
/* A static program has no dlopen. With this, it needs no C library of the device's. */
#include <elf.h>
#include <fcntl.h>
#include <link.h>
#include <sys/mman.h>

#define UNFIT "cannot open shared object without its system's loader"
enum { PAGE = 1 << 16, PACKED = 36, ANDROID_PACKED = 0x6000000f };
static char *base;
static uintptr_t tags[PACKED], symbol_count;

static ElfW(Sym) *symbols(void) { return (void *)(base + tags[DT_SYMTAB]); }
static const char *name_of(ElfW(Sym) *of) { return base + tags[DT_STRTAB] + of->st_name; }

static void *symbol(const char *name) {
  for (ElfW(Sym) *each = symbols(); each < symbols() + symbol_count; each++)
    if (each->st_shndx && !strcmp(name_of(each), name)) return base + each->st_value;
  return 0;
}

static void relocate(uintptr_t start, uintptr_t size, int has_addends) {
  size_t step = has_addends ? sizeof(ElfW(Rela)) : sizeof(ElfW(Rel));
  for (char *at = base + start; at < base + start + size; at += step) {
    ElfW(Rela) *entry = (void *)at;
    uintptr_t *place = (void *)(base + entry->r_offset);
    size_t number = (uint64_t)entry->r_info >> (sizeof(void *) == 8 ? 32 : 8);
    ElfW(Sym) *target = symbols() + number;
    char *value = !number || target->st_shndx ? base + target->st_value : known_symbol(name_of(target));
    /* On x86 and Arm, the types up to 2 add what is there, and the later ones with a symbol do not. */
    int adds = !number || (entry->r_info & 255) <= 2;
    if (entry->r_info) *place = (uintptr_t)value + (has_addends ? entry->r_addend : adds ? *place : 0);
  }
}

static const char *open_library(const char *path) {
  ElfW(Ehdr) head;
  ElfW(Phdr) parts[32];
  size_t size = 0;
  int file = open(path, O_RDONLY);
  if (read(file, &head, sizeof head) != sizeof head || head.e_phnum > 32) return UNFIT;
  pread(file, parts, head.e_phnum * sizeof *parts, head.e_phoff);
  for (ElfW(Phdr) *part = parts; part < parts + head.e_phnum; part++) {
    if (part->p_type == PT_TLS) return UNFIT;
    if (part->p_vaddr + part->p_memsz > size) size = part->p_vaddr + part->p_memsz;
  }
  base = mmap(0, size + PAGE, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (base == MAP_FAILED) return "cannot open shared object: there is no memory that may hold code";
  base += -(uintptr_t)base % PAGE;
  memset(tags, 0, sizeof tags);
  for (ElfW(Phdr) *part = parts; part < parts + head.e_phnum; part++)
    for (ssize_t done = 0, step; part->p_type == PT_LOAD && done < part->p_filesz; done += step)
      if ((step = pread(file, base + part->p_vaddr + done, part->p_filesz - done, part->p_offset + done)) <= 0)
        return "it is cut short";
  for (size_t i = 0; i < head.e_shnum; i++) {
    ElfW(Shdr) section = {0};
    pread(file, &section, sizeof section, head.e_shoff + i * sizeof section);
    if (section.sh_type == SHT_DYNSYM) symbol_count = section.sh_size / sizeof(ElfW(Sym));
  }
  close(file);
  for (ElfW(Phdr) *part = parts; part < parts + head.e_phnum; part++)
    for (ElfW(Dyn) *tag = (void *)(base + part->p_vaddr); part->p_type == PT_DYNAMIC && tag->d_tag; tag++) {
      if (tag->d_tag == PACKED || (tag->d_tag >= ANDROID_PACKED && tag->d_tag < DT_VALRNGLO)) return UNFIT;
      if (tag->d_tag < PACKED) tags[tag->d_tag] = tag->d_un.d_val;
    }
  relocate(tags[DT_RELA], tags[DT_RELASZ], 1);
  relocate(tags[DT_REL], tags[DT_RELSZ], 0);
  relocate(tags[DT_JMPREL], tags[DT_PLTRELSZ], tags[DT_PLTREL] == DT_RELA);
  for (ElfW(Phdr) *part = parts; part < parts + head.e_phnum; part++)
    if (part->p_flags & PF_X) __builtin___clear_cache(base + part->p_vaddr, base + part->p_vaddr + part->p_memsz);
  for (size_t i = 0; i < tags[DT_INIT_ARRAYSZ] / sizeof(void *); i++)
    ((void (**)(void))(base + tags[DT_INIT_ARRAY]))[i]();
  return 0;
}
#endif

/* Tells tvmreg why if it fails. */
static int has_opened(const char *path) {
  const char *cause = open_library(path);
  if (cause) put_number(ERROR), put_text(cause);
  return !cause;
}
