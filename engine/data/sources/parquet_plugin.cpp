#include "data/sources/parquet_plugin.h"

#include <arrow/array.h>
#include <arrow/io/file.h>
#include <arrow/io/memory.h>
#include <arrow/ipc/reader.h>
#include <arrow/record_batch.h>
#include <arrow/scalar.h>
#include <arrow/table.h>
#include <arrow/util/key_value_metadata.h>
#include <parquet/arrow/reader.h>

namespace burnish {
namespace {

using nlohmann::json;

void require(const arrow::Status& status) {
    if (!status.ok())
        throw std::runtime_error(status.message());
}

template <class Value>
Value valueOf(arrow::Result<Value>&& result) {
    require(result.status());
    return std::move(result).ValueUnsafe();
}

bool isText(const arrow::DataType& type) {
    return arrow::is_string(type.id()) || type.id() == arrow::Type::STRING_VIEW;
}

void addCell(json& row, const std::string& key, const arrow::Scalar& cell);

void addFields(json& row, const std::string& key, const arrow::StructScalar& cell) {
    if (const auto bytes = cell.field("bytes"), path = cell.field("path"); bytes.ok() && path.ok()) {
        addCell(row, key, (*bytes)->is_valid ? **bytes : **path);
        return;
    }
    for (int index = 0; index < cell.type->num_fields(); ++index)
        addCell(row, key + "." + cell.type->field(index)->name(), *cell.value[index]);
}

void addItems(json& row, const std::string& key, const arrow::Array& items) {
    if (arrow::is_primitive(items.type_id())) // Such as an embedding.
        return;
    for (int64_t index = 0; index < items.length(); ++index) {
        const auto item = valueOf(items.GetScalar(index));
        if (!isText(*item->type))
            addCell(row, key + "." + std::to_string(index), *item);
        else if (item->is_valid)
            row[key].push_back(dynamic_cast<const arrow::BaseBinaryScalar&>(*item).view());
    }
}

void addCell(json& row, const std::string& key, const arrow::Scalar& cell) {
    row[key] = nullptr;
    if (!cell.is_valid)
        return;
    if (const auto* binary = dynamic_cast<const arrow::BaseBinaryScalar*>(&cell)) {
        const std::string_view bytes = binary->view();
        row[key] = isText(*cell.type) ? json(bytes) : json::binary({bytes.begin(), bytes.end()});
    } else if (const auto* coded = dynamic_cast<const arrow::DictionaryScalar*>(&cell)) {
        addCell(row, key, *valueOf(coded->GetEncodedValue()));
    } else if (const auto* fields = dynamic_cast<const arrow::StructScalar*>(&cell)) {
        addFields(row, key, *fields);
    } else if (const auto* list = dynamic_cast<const arrow::BaseListScalar*>(&cell)) {
        addItems(row, key, *list->value);
    } else if (arrow::is_integer(cell.type->id())) {
        row[key] = json::parse(cell.ToString());
    }
}

class ArrowRowReader final : public RowReader {
public:
    ArrowRowReader(const DataFile& file, RowFormat format)
        : m_mapping(valueOf(arrow::io::MemoryMappedFile::Open(file.isMember() ? file.container : file.path,
                                                              arrow::io::FileMode::READ))) {
        const auto bytes = std::make_shared<arrow::io::BufferReader>(
            valueOf(m_mapping->ReadAt(static_cast<int64_t>(file.offset), static_cast<int64_t>(file.stamp.bytes))));
        if (format == RowFormat::Parquet)
            openParquet(bytes);
        else
            openArrow(bytes);
    }

    int64_t rowCount() const override { return m_rowCount; }

    std::string features() const override { return m_metadata ? m_metadata->Get("huggingface").ValueOr("") : ""; }

    std::optional<json> next() override {
        while (!m_batch || m_nextRow == m_batch->num_rows()) {
            m_batch = valueOf(m_batches->Next());
            m_nextRow = 0;
            if (!m_batch)
                return std::nullopt;
            require(m_batch->ValidateFull());
        }
        json row = json::object();
        for (int column = 0; column < m_batch->num_columns(); ++column)
            addCell(row, m_batch->column_name(column), *valueOf(m_batch->column(column)->GetScalar(m_nextRow)));
        ++m_nextRow;
        return row;
    }

private:
    void openParquet(const std::shared_ptr<arrow::io::RandomAccessFile>& bytes) {
        constexpr int64_t rowsPerBatch = 32; // A row may hold megabytes.
        parquet::ReaderProperties pages;
        pages.set_page_checksum_verification(true);
        parquet::ArrowReaderProperties batches;
        batches.set_batch_size(rowsPerBatch);
        batches.set_pre_buffer(false);
        parquet::arrow::FileReaderBuilder builder;
        require(builder.Open(bytes, pages));
        m_parquet = valueOf(builder.properties(batches)->Build());
        m_rowCount = m_parquet->parquet_reader()->metadata()->num_rows();
        m_metadata = m_parquet->parquet_reader()->metadata()->key_value_metadata();
        m_batches = valueOf(m_parquet->GetRecordBatchReader());
    }

    // The hub's library writes Arrow's stream format, and Polars its file format. The table only points into the
    // mapping.
    void openArrow(const std::shared_ptr<arrow::io::RandomAccessFile>& bytes) {
        const bool isStream = std::string_view(*valueOf(bytes->ReadAt(0, 6))) != "ARROW1";
        const auto table = valueOf(isStream ? valueOf(arrow::ipc::RecordBatchStreamReader::Open(bytes))->ToTable()
                                            : valueOf(arrow::ipc::RecordBatchFileReader::Open(bytes))->ToTable());
        require(table->Validate());
        m_rowCount = table->num_rows();
        m_metadata = table->schema()->metadata();
        m_batches = std::make_unique<arrow::TableBatchReader>(table);
    }

    std::shared_ptr<arrow::io::MemoryMappedFile> m_mapping;
    std::unique_ptr<parquet::arrow::FileReader> m_parquet;
    std::unique_ptr<arrow::RecordBatchReader> m_batches;
    std::shared_ptr<const arrow::KeyValueMetadata> m_metadata;
    std::shared_ptr<arrow::RecordBatch> m_batch;
    int64_t m_nextRow = 0;
    int64_t m_rowCount = 0;
};

} // namespace

void burnishOpenRows(const DataFile& file, RowFormat format, std::unique_ptr<RowReader>& reader) {
    reader = std::make_unique<ArrowRowReader>(file, format);
}

} // namespace burnish
