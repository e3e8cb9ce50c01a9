#include "symbolize/dwarf/line_table.h"

#include <dwarf.h>

#include "internal/buffer.h"

#define DWARF64_ESCAPE 0xffffffff

struct header_reader {
    struct cursor at;
    const struct line_sections *sections;
    unsigned offset_size;
};

struct field {
    uint64_t number;
    const char *text;
};

static const char *string_at(struct cursor strings, uint64_t offset)
{
    cursor_take(&strings, offset);
    return cursor_string(&strings);
}

static struct field read_field(struct header_reader *reader, uint64_t form)
{
    struct cursor *at = &reader->at;
    struct field field = {.text = ""};

    if (form == DW_FORM_string)
        field.text = cursor_string(at);
    else if (form == DW_FORM_line_strp || form == DW_FORM_strp)
        field.text =
            string_at(form == DW_FORM_strp ? reader->sections->str : reader->sections->line_str,
                      cursor_uint(at, reader->offset_size));
    else if (form == DW_FORM_udata)
        field.number = cursor_varint(at);
    else if (form == DW_FORM_data1 || form == DW_FORM_data2)
        field.number = cursor_uint(at, form == DW_FORM_data1 ? 1 : 2);
    else if (form == DW_FORM_data4 || form == DW_FORM_data8)
        field.number = cursor_uint(at, form == DW_FORM_data4 ? 4 : 8);
    else if (form == DW_FORM_data16 || form == DW_FORM_block)
        cursor_take(at, form == DW_FORM_data16 ? 16 : cursor_varint(at));
    else
        cursor_fail(at);
    return field;
}

/* Version 5 describes the fields of its directories and files, then lists them. */
static int read_described_list(struct header_reader *reader, struct line_table *table,
                               bool of_files)
{
    uint8_t field_count = cursor_u8(&reader->at);
    struct cursor formats = reader->at;

    for (unsigned i = 0; i < 2U * field_count; i++)
        cursor_varint(&reader->at);
    for (uint64_t left = cursor_varint(&reader->at); left && field_count; left--) {
        struct line_file entry = {.name = ""};
        struct cursor format = formats;

        for (unsigned i = 0; i < field_count; i++) {
            uint64_t content = cursor_varint(&format);
            struct field field = read_field(reader, cursor_varint(&format));

            if (content == DW_LNCT_path)
                entry.name = field.text;
            if (content == DW_LNCT_directory_index)
                entry.directory = field.number;
        }
        if (reader->at.failed)
            break;
        if (of_files ? vec_push(&table->files, entry) : vec_push(&table->directories, entry.name))
            return -ENOMEM;
    }
    return 0;
}

/* Earlier versions count both from 1. */
static int read_plain_lists(struct cursor *at, struct line_table *table,
                            const char *compilation_directory)
{
    const char *name;

    if (vec_push(&table->directories, compilation_directory) ||
        vec_push(&table->files, (struct line_file){.name = ""}))
        return -ENOMEM;
    while ((name = cursor_string(at)) && *name)
        if (vec_push(&table->directories, name))
            return -ENOMEM;
    while ((name = cursor_string(at)) && *name) {
        struct line_file file = {.name = name, .directory = cursor_varint(at)};

        cursor_varint(at); /* date */
        cursor_varint(at); /* size */
        if (vec_push(&table->files, file))
            return -ENOMEM;
    }
    return 0;
}

int line_table_open(struct line_table *table, const struct line_sections *sections, uint64_t offset,
                    const char *compilation_directory)
{
    struct header_reader reader = {.sections = sections, .offset_size = 4};
    struct cursor section = sections->line;

    *table = (struct line_table){0};
    if (!cursor_take(&section, offset))
        return -EBADMSG;
    uint64_t length = cursor_u32(&section);
    if (length == DWARF64_ESCAPE) {
        reader.offset_size = 8;
        length = cursor_u64(&section);
    }
    struct cursor unit = cursor_split(&section, length);
    uint16_t version = cursor_u16(&unit);
    cursor_take(&unit, version >= 5 ? 2 : 0); /* the sizes of addresses and segments */
    reader.at = cursor_split(&unit, cursor_uint(&unit, reader.offset_size));

    table->instruction_size = cursor_u8(&reader.at);
    cursor_take(&reader.at, version >= 4 ? 2 : 1); /* operations per instruction, and is_stmt */
    table->line_base = (int8_t)cursor_u8(&reader.at);
    table->line_range = cursor_u8(&reader.at);
    table->first_special_opcode = cursor_u8(&reader.at);
    table->operand_counts = cursor_take(&reader.at, table->first_special_opcode - UINT64_C(1));
    if (!table->operand_counts || version < 2 || version > 5 || !table->line_range)
        return -EBADMSG;
    if (version < 5 ? read_plain_lists(&reader.at, table, compilation_directory)
                    : read_described_list(&reader, table, false) ||
                          read_described_list(&reader, table, true))
        return -ENOMEM;
    if (reader.at.failed)
        return -EBADMSG;
    table->program = unit;
    return 0;
}

size_t addresses_below(const uint64_t *addresses, size_t count, uint64_t limit)
{
    size_t low = 0;

    while (low < count) {
        size_t middle = low + (count - low) / 2;

        if (addresses[middle] < limit)
            low = middle + 1;
        else
            count = middle;
    }
    return low;
}

struct line_registers {
    uint64_t address, file;
    uint32_t line;
};

struct line_state {
    struct line_registers now, row; /* `row` is the last one emitted */
    bool in_sequence;

    const uint64_t *addresses;
    struct line_row *answers;
    size_t count, unanswered;
    size_t next; /* the first address that is not below the row's */
};

/* A row covers the addresses from its own up to that of the next row. */
static inline void emit_row(struct line_state *machine)
{
    if (!machine->in_sequence) {
        machine->in_sequence = true;
        machine->next =
            is_discarded_address(machine->now.address)
                ? machine->count
                : addresses_below(machine->addresses, machine->count, machine->now.address);
    }
    for (;
         machine->next < machine->count && machine->addresses[machine->next] < machine->now.address;
         machine->next++) {
        struct line_row *answer = &machine->answers[machine->next];

        if (!answer->is_known) {
            *answer = (struct line_row){machine->row.file, machine->row.line, true};
            machine->unanswered--;
        }
    }
    machine->row = machine->now;
}

static void start_sequence(struct line_state *machine)
{
    machine->now = (struct line_registers){.file = 1, .line = 1};
    machine->in_sequence = false;
}

static void run_extended(struct line_state *machine, struct cursor *program)
{
    struct cursor instruction = cursor_split(program, cursor_varint(program));
    uint8_t opcode = cursor_u8(&instruction);

    if (opcode == DW_LNE_end_sequence) {
        emit_row(machine);
        start_sequence(machine);
    } else if (opcode == DW_LNE_set_address && instruction.left <= sizeof(uint64_t)) {
        machine->now.address = cursor_uint(&instruction, instruction.left);
    }
}

static void run_standard(const struct line_table *table, struct line_state *machine,
                         struct cursor *program, uint8_t opcode)
{
    switch (opcode) {
    case 0:
        run_extended(machine, program);
        break;
    case DW_LNS_copy:
        emit_row(machine);
        break;
    case DW_LNS_advance_pc:
        machine->now.address += cursor_varint(program) * table->instruction_size;
        break;
    case DW_LNS_advance_line:
        machine->now.line += (uint32_t)cursor_signed_varint(program);
        break;
    case DW_LNS_set_file:
        machine->now.file = cursor_varint(program);
        break;
    case DW_LNS_const_add_pc:
        machine->now.address +=
            (255U - table->first_special_opcode) / table->line_range * table->instruction_size;
        break;
    case DW_LNS_fixed_advance_pc:
        machine->now.address += cursor_u16(program);
        break;
    default:
        for (unsigned i = 0; i < table->operand_counts[opcode - 1]; i++)
            cursor_varint(program);
    }
}

void line_table_find(const struct line_table *table, const uint64_t *addresses, size_t count,
                     struct line_row *rows)
{
    struct line_state machine = {
        .addresses = addresses, .answers = rows, .count = count, .unanswered = count};
    struct cursor program = table->program;

    start_sequence(&machine);
    for (const uint8_t *next; machine.unanswered && (next = cursor_take(&program, 1));) {
        uint8_t opcode = *next;

        if (opcode < table->first_special_opcode) {
            run_standard(table, &machine, &program, opcode);
            continue;
        }
        unsigned step = opcode - table->first_special_opcode;
        machine.now.address += step / table->line_range * table->instruction_size;
        machine.now.line += (uint32_t)(table->line_base + (int)(step % table->line_range));
        emit_row(&machine);
    }
}

/* Leaves out "." but keeps "..", whose meaning depends on links that we cannot see. */
static void append_path(struct buffer *path, const char *part)
{
    if (part[0] == '/') {
        path->size = 0;
        buffer_append_text(path, "/");
    }
    for (size_t length; *(part += strspn(part, "/")); part += length) {
        length = strcspn(part, "/");
        if (length == 1 && part[0] == '.')
            continue;
        if (path->size && path->bytes[path->size - 1] != '/')
            buffer_append_text(path, "/");
        buffer_append(path, part, length);
    }
}

const char *line_table_path(struct line_table *table, uint64_t file)
{
    struct line_file *entry = file < table->files.count ? &table->files.items[file] : NULL;
    struct buffer path = {0};

    if (!entry || !entry->name[0])
        return "";
    if (entry->path)
        return entry->path;
    if (entry->directory < table->directories.count) {
        append_path(&path, table->directories.items[0]);
        if (entry->directory)
            append_path(&path, table->directories.items[entry->directory]);
    }
    append_path(&path, entry->name);
    entry->path = path.failed ? NULL : strdup(buffer_text(&path));
    buffer_free(&path);
    return entry->path;
}

void line_table_close(struct line_table *table)
{
    vec_for_each(file, &table->files)
        free(file->path);
    vec_free(&table->files);
    vec_free(&table->directories);
}
