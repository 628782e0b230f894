<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE yml_catalog SYSTEM "shops.dtd">
<yml_catalog><shop>
<categories>
  <category id="1" parentId="404">Детям</category>
  <category id="2" parentId="1">Куртки</category>
</categories>
<offers>
<offer id="7" group_id="70" available="false" type="vendor.model">
  <typePrefix>Куртка</typePrefix><vendor>Север</vendor><model>Лыжник</model>
  <price>900</price><oldprice>1200</oldprice><purchase_price>400</purchase_price><currencyId>RUR</currencyId>
  <categoryId>2</categoryId>
  <picture>https://cdn.example/1.jpg</picture><picture>https://cdn.example/2.jpg</picture>
  <param name="Пол">Мужской</param><param name="Размер" unit="Months">18</param>
  <age unit="year">18</age>
</offer>
<offer id="8"><name>Лампа</name><disabled>true</disabled></offer>
</offers>
</shop></yml_catalog>
